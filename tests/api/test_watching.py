from pathlib import Path

import av
import numpy as np
import pytest

import qventure
from qventure import QventureError
from toys import Lock


def frames_of(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.gif"])
def test_a_game_is_filmed_in_colour_with_the_chosen_action_beside_it(pong, name):
    agent = qventure.load(pong.run)
    agent.network.output.bias.data[[0, -1]] = 1  # the state's value, and the last action's lead
    frames = frames_of(qventure.watch(agent, name, max_steps=30))
    assert len(frames) == 60
    assert frames[-1].shape == (420, 620, 3)
    assert frames[-1][200, 80] == pytest.approx([144, 72, 17], abs=12)  # the court
    highlighted = np.abs(frames[-1][:, 320:] - [255, 176, 0]).max(2) < 60
    assert highlighted[232:264].sum() == highlighted.sum() > 500  # the sixth row


def test_the_film_is_the_first_evaluation_episode(cartpole, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frames = frames_of(qventure.watch(cartpole, "clips/pole.mp4"))
    assert len(frames) == cartpole.evaluation.scores[0]


def test_what_cannot_be_filmed_is_refused(cartpole):
    with pytest.raises(QventureError, match=r"\.mp4 or \.gif"):
        qventure.watch(cartpole, "clip.avi")
    with pytest.raises(QventureError, match="no 'rgb_array' render mode"):
        qventure.watch(cartpole, "clip.mp4", env=Lock)
    assert not list(Path().iterdir())
