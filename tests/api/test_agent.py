import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import qventure
from qventure import QventureError
from toys import Parcel


def test_one_observation_a_list_and_gymnasiums_batch_agree(parcel):
    agent, seeds = qventure.load(parcel.run), range(6)
    singles = [Parcel().reset(seed=seed) for seed in seeds]
    batch, info = SyncVectorEnv([Parcel] * 6).reset(seed=list(seeds))
    actions = [agent.act(seen, info["action_mask"]) for seen, info in singles]
    assert {type(action) for action in actions} == {int}
    assert agent.act(batch, info["action_mask"]).tolist() == actions
    assert agent.act([seen for seen, _ in singles], info["action_mask"]).tolist() == actions


def test_a_list_of_tuples_is_a_batch_even_when_it_is_square():
    agent = qventure.train("Blackjack-v1", steps=160, eval_episodes=0)
    hands = [(20, 1, 0), (13, 10, 1), (5, 6, 0)]
    expected = np.array([agent.q_values(hand) for hand in hands])
    for batch in (hands, np.array(hands), tuple(np.array(hands).T)):
        assert agent.q_values(batch) == pytest.approx(expected, abs=1e-5)


def test_a_mask_decides(cartpole):
    assert [cartpole.act(np.zeros(4), mask) for mask in ([1, 0], [False, True])] == [0, 1]


@pytest.mark.parametrize(
    ("observation", "mask", "message"),
    [
        ([0, 0, np.nan, 0], None, "not finite"),
        ((np.zeros(4), {}), None, "not an array of numbers"),  # all that `reset` returns
        (np.zeros(4), [0, 0], "allows some action"),
        (np.zeros((3, 4)), [[1, 1]], "each observation one mask"),
    ],
)
def test_bad_input_is_refused(cartpole, observation, mask, message):
    with pytest.raises(QventureError, match=message):
        cartpole.act(observation, mask)
