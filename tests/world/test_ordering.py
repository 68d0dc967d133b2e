from itertools import pairwise, permutations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from qventure.world.planning.ordering import Graph, short_order


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(2, 8))
def test_a_few_waypoints_are_put_in_nearly_their_best_order(seed, count):
    places = np.random.default_rng(seed).random((count, 2))
    costs = cdist(places, places)
    neighbours = costs.argsort()[:, 1:]
    listed = np.take_along_axis(costs, neighbours, 1) * (1 + 1e-6)
    graph = Graph(places, neighbours.astype(np.int32), listed.astype(np.float32))

    def length(order):
        return sum(costs[leg] for leg in pairwise(order))

    order = short_order(graph, 0.1, 300).tolist()
    assert (order[0], sorted(order)) == (0, list(range(count)))
    assert length(order) <= 1.05 * min(length((0, *rest)) for rest in permutations(range(1, count)))
