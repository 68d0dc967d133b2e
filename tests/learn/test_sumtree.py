import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qventure.learn.sumtree import draw, empty_tree, set_weights

WEIGHTS = st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any)


def tree_of(weights):
    tree, indices = empty_tree(len(weights)), np.arange(len(weights))
    set_weights(tree, indices, np.full(len(weights), 1e17))  # must leave no trace
    set_weights(tree, indices, np.array(weights, float))
    return tree


@given(WEIGHTS)
def test_each_index_is_drawn_in_proportion_to_its_weight(weights):
    drawn = draw(tree_of(weights), np.full(sum(weights), 0.5))
    assert np.bincount(drawn, minlength=len(weights)).tolist() == weights


@given(WEIGHTS, st.sampled_from([0.0, 1.0]))
def test_the_very_ends_of_the_range_never_draw_a_zero_weight(weights, uniform):
    drawn = draw(tree_of([weight / 7 for weight in weights]), np.full(3, uniform))
    assert all(weights[index] for index in drawn)
