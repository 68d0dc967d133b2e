"""Finds the convolution windows that repeat across a batch.

Most of a game's screen is the same in most frames. A window that holds the same values at the same
place in several frames gives the same output, so it need only be computed once.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Labels = NDArray[np.uint32]

LARGEST_KERNEL = 8
# Windows are told apart by a random linear hash. Two that differ collide less than once in 10**11.
_MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=LARGEST_KERNEL**2, dtype=np.uint64)


class Windows(NamedTuple):
    contents: Labels
    """The labels in each distinct window, shaped (windows, kernel * kernel)."""
    places: NDArray[np.int64]
    """Which output cell each distinct window belongs to, counted row by row."""
    labels: Labels
    """The distinct window of each output cell, shaped (batch, height, width)."""

    def padded(self) -> Windows:
        """With up to an eighth more windows, which no cell uses, so that few counts occur."""
        count = len(self.places)
        spare = -count % (1 << max(0, count.bit_length() - 4))
        contents = np.concatenate([self.contents, self.contents[:spare]])
        return Windows(contents, np.concatenate([self.places, self.places[:spare]]), self.labels)


def distinct_windows(grid: Labels, kernel: int, stride: int) -> Windows:
    """`grid` is (batch, height, width), and its cells have equal labels if they are equal."""
    # As a tuple's length, the kernel is known when compiling, so its loops are unrolled.
    return Windows(*_find(grid, tuple(range(kernel)), stride, _MULTIPLIERS))


@njit(cache=True, nogil=True)
def interleave(stacks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """From (batch, 4, height, width) to channels last, many times faster than PyTorch."""
    batch, _, height, width = stacks.shape
    planes = stacks.reshape(batch, 4, -1)
    pixels = np.empty((batch, 4 * height * width), np.uint8)
    for sample in range(batch):
        for place in range(height * width):
            for frame in range(4):
                pixels[sample, 4 * place + frame] = planes[sample, frame, place]
    return pixels.reshape(batch, height, width, 4)


@njit(cache=True, nogil=True)
def _find(
    grid: Labels, offsets: tuple[int, ...], stride: int, multipliers: NDArray[np.uint64]
) -> tuple[Labels, NDArray[np.int64], Labels]:
    batch, height, width = grid.shape
    kernel = len(offsets)
    rows, columns = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    labels = np.empty((batch, rows, columns), np.uint32)
    contents = np.empty((labels.size, kernel * kernel), np.uint32)
    places, hashes = np.empty(labels.size, np.int64), np.empty(labels.size, np.uint64)
    # Open addressing. Entries from earlier places count as empty, so it is never cleared.
    bits = int(np.log2(batch)) + 3
    table = np.full(1 << bits, -1)
    cells = grid.ravel()
    count = 0
    for place in range(rows * columns):
        row, column = divmod(place, columns)
        first = count
        for sample in range(batch):
            corner = (sample * height + row * stride) * width + column * stride
            digest = np.uint64(0)
            for y in range(kernel):
                for x in range(kernel):
                    # Unsigned indices spare Numba's check for negative ones.
                    digest += cells[np.uint64(corner + y * width + x)] * multipliers[y * kernel + x]
            slot = np.int64(digest >> np.uint64(64 - bits))
            while table[slot] >= first and hashes[table[slot]] != digest:
                slot = (slot + 1) % len(table)
            if table[slot] < first:
                table[slot], hashes[count], places[count] = count, digest, place
                for y in range(kernel):
                    for x in range(kernel):
                        contents[count, y * kernel + x] = cells[np.uint64(corner + y * width + x)]
                count += 1
            labels[sample, row, column] = table[slot]
    return contents[:count], places[:count], labels
