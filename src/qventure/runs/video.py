"""Draws Q-values beside pictures of play, and streams the result to a video file."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from qventure.runs.atomic import replacing

SUFFIXES = (".mp4", ".gif")

_MIN_HEIGHT = 400
_PANEL_WIDTH = 300
_HEADER_HEIGHT = 72
_MARGIN = 14
_BARS_LEFT, _BARS_RIGHT = 140, 236
_BACKGROUND, _TEXT, _PLAIN, _CHOSEN = "#16181d", "#e8e8e8", "#8593a8", "#ffb000"
_FASTEST_GIF = 50  # browsers slow anything faster to 10 frames a second


class Dashboard:
    """Lays out the frames of a video."""

    def __init__(self, action_names: Sequence[str]) -> None:
        self._action_names = action_names
        self._large, self._small = ImageFont.load_default(20), ImageFont.load_default(13)
        # The bars' range only grows, so that lengths can be compared from frame to frame.
        self._lowest, self._highest = 0.0, 1e-6

    def frames(
        self,
        pictures: Sequence[NDArray[np.uint8]],
        q_values: Sequence[float],
        action: int,
        score: float,
    ) -> list[Image.Image]:
        """One frame for each picture of a step."""
        height, width, _ = pictures[0].shape
        zoom = -(-_MIN_HEIGHT // height)
        width, height = width * zoom, height * zoom
        # H.264 needs even sides.
        size = (width + width % 2 + _PANEL_WIDTH, height + height % 2)
        panel = self._panel(size[1], q_values, action, score)
        frames = []
        for picture in pictures:
            frame = Image.new("RGB", size, _BACKGROUND)
            frame.paste(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))
            frame.paste(panel, (width, 0))
            frames.append(frame)
        return frames

    def _panel(
        self, height: int, q_values: Sequence[float], action: int, score: float
    ) -> Image.Image:
        allowed = [value for value in q_values if value > -math.inf]
        self._lowest, self._highest = min(self._lowest, *allowed), max(self._highest, *allowed)
        panel = Image.new("RGB", (_PANEL_WIDTH, height), _BACKGROUND)
        pen = ImageDraw.Draw(panel)
        pen.text((_MARGIN, _MARGIN), f"Score {round(score, 2):.10g}", _TEXT, self._large)
        pen.text((_MARGIN, 48), "Q-value of each action", _PLAIN, self._small)
        row_height = min(32, (height - _HEADER_HEIGHT - _MARGIN) / len(q_values))
        for row, (name, value) in enumerate(zip(self._action_names, q_values, strict=True)):
            colour = _CHOSEN if row == action else _PLAIN
            middle = _HEADER_HEIGHT + (row + 0.5) * row_height
            pen.text((_MARGIN, middle), name, colour, self._small, "lm")
            if value == -math.inf:
                pen.text((_PANEL_WIDTH - _MARGIN, middle), "masked", colour, self._small, "rm")
                continue
            left, right = sorted((self._bar_position(0), self._bar_position(value)))
            pen.rectangle((left, middle - row_height / 4, right, middle + row_height / 4), colour)
            pen.text((_PANEL_WIDTH - _MARGIN, middle), f"{value:.2f}", colour, self._small, "rm")
        return panel

    def _bar_position(self, value: float) -> float:
        share = (value - self._lowest) / (self._highest - self._lowest)
        return _BARS_LEFT + share * (_BARS_RIGHT - _BARS_LEFT)


def write_video(path: Path, frames: Iterable[Image.Image], frames_per_second: float) -> None:
    """Encode each frame as it comes, so that memory does not grow with the video's length."""
    gif = path.suffix.lower() == ".gif"
    rate = Fraction(min(frames_per_second, _FASTEST_GIF) if gif else frames_per_second)
    rate = rate.limit_denominator(1000)
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w") as container:
        if gif:
            stream = container.add_stream("gif", rate)
        else:
            stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.thread_type = "FRAME"  # encodes while the next frames are played
        stream.codec_context.pix_fmt = "pal8" if gif else "yuv420p"
        for index, frame in enumerate(frames):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = frame.size
            encoded = _paletted(frame) if gif else av.VideoFrame.from_ndarray(np.asarray(frame))
            encoded.pts = index
            container.mux(stream.encode(encoded))
        container.mux(stream.encode(None))


def _paletted(frame: Image.Image) -> av.VideoFrame:
    indexed = frame.quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.array(indexed.getpalette(), np.uint8).reshape(-1, 3)
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), argb), "pal8")
