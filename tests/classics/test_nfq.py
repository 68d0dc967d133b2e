import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import qventure
from qventure import QventureError
from qventure.classics.nfq import Rprop
from qventure.cli.main import main
from qventure.envs.pole import angular_acceleration

POLE = "qventure/Pole-v0"
# Action 2 moves right and action 1 stops. Stopping at the end pays 10, and elsewhere 1.
CHAIN = """x,action,reward,next_x,terminated
0,1,1,0,1
0,2,0,1,0
1,1,1,1,1
1,2,0,2,0
2,1,10,2,1
2,2,0,2,0
"""


def write_chain():
    Path("chain.csv").write_text(CHAIN)
    return "chain.csv"


def test_rprop_takes_the_steps_of_pytorchs():
    ours, theirs = (
        [torch.tensor(w, requires_grad=True) for w in ([3.0, -2], [[0.5]])] for _ in "ab"
    )
    rprop, reference = Rprop(ours, 0.1), torch.optim.Rprop(theirs, 0.1, step_sizes=(1e-6, 1))
    for _ in range(30):
        rprop.step(torch.autograd.grad(sum((w**3).abs().sum() for w in ours), ours))
        reference.zero_grad()
        sum((w**3).abs().sum() for w in theirs).backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_logged_transitions_give_the_hand_computed_values():
    agent = qventure.train(data=write_chain(), gamma=0.5, steps=15)
    values = agent.q_values([[0], [1], [2]])
    assert values == pytest.approx(np.array([[1, 2.5], [1, 5], [10, 5]]), abs=0.05)
    assert [qventure.load(agent.run).act([x]) for x in range(3)] == [2, 2, 1]
    assert agent.evaluation is None
    with pytest.raises(QventureError, match="logged data alone"):
        qventure.evaluate(agent.run)


def test_a_run_on_logged_data_resumes_from_anywhere(monkeypatch):
    main(["train", "--data", write_chain(), "--steps", "2", "--out", "part"])
    whole = qventure.train(data="chain.csv", steps=4)
    monkeypatch.chdir("part")
    assert (qventure.resume(".", steps=4).q_values([1]) == whole.q_values([1])).all()


def test_the_pole_is_balanced_from_200_random_episodes():
    env, rng, rows = gymnasium.make(POLE), np.random.default_rng(0), []
    for seed in range(200):
        state, fallen = env.reset(seed=seed)[0], False
        while not fallen:
            successor, reward, fallen, _, _ = env.step(action := rng.integers(3))
            rows.append([*state, action, reward, *successor, fallen])
            state = successor
    header = "state_0,state_1,action,reward,next_state_0,next_state_1,terminated"
    np.savetxt("log.csv", rows, delimiter=",", header=header, comments="")
    agent = qventure.train(POLE, data="log.csv", hidden_units=5, eval_episodes=2)
    assert agent.evaluation.truncated == 2


def test_it_collects_its_own_episodes():
    options = {"steps": 2400, "warmup_steps": 1200, "update_every": 48, "eval_episodes": 2}
    assert qventure.train(POLE, preset="nfq", **options).evaluation.mean == 0


def test_the_pole_follows_lagoudakis_and_parrs_equation():
    assert angular_acceleration(0, 0, 50) == pytest.approx(-5 / (2 / 3 - 0.1))
    expected = (9.8 / 2 - 0.1 * 4 * math.sqrt(3) / 4 + math.sqrt(3) / 2) / (2 / 3 - 0.1 * 3 / 4)
    assert angular_acceleration(math.pi / 6, 2, -10) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="infinity"):
        check_env(gymnasium.make(POLE).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (None, {}, "Name an environment"),
        ("CartPole-v1", {"data": "chain.csv"}, r"shaped \(1,\), but CartPole-v1 has"),
        (None, {"data": "chain.csv", "preset": "dqn"}, "data has no effect on the preset dqn"),
        (None, {"data": "chain.csv", "envs": 2}, "envs has no effect on the preset nfq with data"),
        (POLE, {"preset": "nfq", "head": "quantile"}, "head has no effect"),
        ("pong", {"preset": "nfq"}, "too large"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(env, options, message):
    write_chain()
    with pytest.raises(QventureError, match=message):
        qventure.train(env, **options)
    assert not Path("runs").exists()
