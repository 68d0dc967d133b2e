from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from qventure import QventureError
from qventure.envs.spaces import Spaces

SHAPES = st.lists(st.integers(1, 6), min_size=1, max_size=3).map(tuple)
LEAVES = st.one_of(
    st.builds(Discrete, st.integers(1, 9), start=st.integers(-3, 3)),
    st.builds(lambda shape: MultiDiscrete(np.full(shape, 3), start=np.full(shape, -1)), SHAPES),
    st.builds(MultiBinary, SHAPES),
    st.builds(
        Box, st.just(0), st.just(9), SHAPES, st.sampled_from([np.uint8, np.int32, np.float32])
    ),
)
NESTED = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(Dict)
    ),
    max_leaves=5,
)


def spaces_of(observations):
    return Spaces.of(SimpleNamespace(observation_space=observations, action_space=Discrete(2)))


def leaves(value):
    if isinstance(value, dict | tuple):
        inner = value.values() if isinstance(value, dict) else value
        return [leaf for each in inner for leaf in leaves(each)]
    return [value]


@given(NESTED)
def test_any_nested_space_is_read_whole_and_survives_json(space):
    space.seed(0)
    spaces, samples = spaces_of(space), [space.sample() for _ in range(3)]
    for row, sample in enumerate(samples):
        np.testing.assert_equal([part[row] for part in spaces.batch(samples)], leaves(sample))
    stored = TypeAdapter(Spaces)
    assert stored.validate_json(stored.dump_json(spaces)) == spaces


@pytest.mark.parametrize(
    ("shape", "dtype", "sides"),
    [
        ((96, 64, 3), np.uint8, (96, 64)),
        ((3, 96, 64), np.float32, (96, 64)),
        ((4, 96, 64, 3), np.uint8, (96, 64)),
        ((96, 64), np.uint8, (96, 64)),
        ((8, 8, 12), np.uint8, (8, 8)),
        ((12, 8, 8), np.uint8, (8, 8)),
        ((3, 3, 2), np.uint8, None),
        ((10, 6), np.float32, None),
    ],
)
def test_which_boxes_are_images(shape, dtype, sides):
    (part,) = spaces_of(Box(0, 255, shape, dtype)).parts
    assert (part.sides if part.kind == "image" else None) == sides


@pytest.mark.parametrize(
    ("space", "message"),
    [(Dict(a=Text(5)), "has Text observations"), (Dict(), "empty"), (Discrete(10**9), "100,000")],
)
def test_other_spaces_are_refused(space, message):
    with pytest.raises(QventureError, match=message):
        spaces_of(space)


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (Discrete(3), 3, "holds 3, which is not inside its space"),
        (Discrete(3), 0.5, "holds 0.5, which is not a whole number"),
        (Box(0, 255, (5, 5), np.uint8), np.full((5, 5), 0.3), "holds 0.3"),
        (Dict(a=Tuple([Discrete(3)])), {"b": 1}, r"observation\.a\.0 is missing"),
        (Box(0, 1, (2,)), ["x", "y"], "not an array of numbers"),
    ],
)
def test_an_observation_outside_its_space_is_named(space, observation, message):
    with pytest.raises(QventureError, match=message):
        spaces_of(space).batch([observation])
