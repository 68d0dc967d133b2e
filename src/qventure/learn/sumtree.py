"""Weighted sampling with updates, both in O(log n).

A tree over n weights is an array of 2n. Node i is the sum of nodes 2i and 2i + 1, the root is
node 1, and weight j is node n + j.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Tree = NDArray[np.float64]


def empty_tree(size: int) -> Tree:
    return np.zeros(2 * size)


def leaves(tree: Tree) -> NDArray[np.float64]:
    return tree[len(tree) // 2 :]


@njit(cache=True)
def set_weight(tree: Tree, index: int, weight: float) -> None:
    node = len(tree) // 2 + index
    tree[node] = weight
    while node > 1:
        node //= 2
        # Summed afresh, because adding differences would let rounding errors build up.
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@njit(cache=True)
def set_weights(tree: Tree, indices: NDArray[np.int64], weights: NDArray[np.float64]) -> None:
    for i in range(len(indices)):
        set_weight(tree, indices[i], weights[i])


@njit(cache=True)
def draw(tree: Tree, uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
    """One index from each of `len(uniforms)` equal slices of the total weight."""
    size = len(tree) // 2
    indices = np.empty(len(uniforms), np.int64)
    for i in range(len(uniforms)):
        mass = (i + uniforms[i]) / len(uniforms) * tree[1]
        node = 1
        while node < size:
            node *= 2
            # Rounding can leave mass over, which must not lead into an empty branch.
            if mass >= tree[node] and tree[node + 1] > 0:
                mass -= tree[node]
                node += 1
        indices[i] = node - size
    return indices
