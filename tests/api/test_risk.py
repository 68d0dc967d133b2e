import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Discrete

import qventure
from qventure import QventureError
from qventure.cli.main import main
from qventure.risk import CVaR, Prospect

SAFE, GAMBLE = 0, 1
OPTIONS = {"steps": 24_000, "gamma": 1, "n_step": 1, "final_epsilon": 0.5, "eval_episodes": 0}
HEADS = {
    "quantile": {"head": "quantile", "atoms": 8},
    "categorical": {"head": "categorical", "value_min": -10, "value_max": 20, "atoms": 31},
}


class Bet(gymnasium.Env):
    """After a step that means nothing, take a sure 2, or an even chance of 20 and -10."""

    observation_space = action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.betting = False
        return 0, {}

    def step(self, action):
        if not self.betting:
            self.betting = True
            return 1, 0.0, False, False, {}
        return 1, self.np_random.choice([20.0, -10.0]) if action else 2.0, True, False, {}


@pytest.fixture(scope="module", params=HEADS)
def gambler(request, tmp_path_factory):
    return qventure.train(
        Bet, out=tmp_path_factory.mktemp("bet"), **HEADS[request.param], **OPTIONS
    )


@pytest.mark.parametrize("risk", ["cvar:0.25", Prospect()], ids=str)
def test_a_wary_attitude_takes_the_sure_thing(gambler, risk):
    assert gambler.act(1) == GAMBLE
    evaluation = qventure.evaluate(gambler, 20, risk=risk)
    assert evaluation.scores == [2] * 20
    assert evaluation.protocol.endswith(f"choosing by {risk}")
    assert gambler.risk is None


def test_the_distribution_outlasts_a_bootstrap(gambler):
    assert gambler.q_values(0) == pytest.approx([5, 5], abs=1.5)
    assert gambler.with_risk("cvar:0.25").q_values(0) == pytest.approx([-10, -10], abs=2)


def test_gains_so_far_lift_the_gamble_out_of_the_losses(gambler):
    prospect = gambler.with_risk("prospect")
    assert prospect.act([1, 1], return_so_far=[0, -100]).tolist() == [SAFE, GAMBLE]
    with pytest.raises(QventureError, match="return_so_far"):
        prospect.act([1, 1], return_so_far=[0, 1, 2])


def test_training_with_an_attitude_bootstraps_acts_and_exports_by_it():
    qventure.train(Bet, risk=CVaR(0.25), out="wary", **HEADS["quantile"], **OPTIONS)
    agent = qventure.load("wary")
    assert (agent.risk, agent.act(1)) == (CVaR(0.25), SAFE)
    # The first step leads to the sure 2, and not to the gamble's mean of 5.
    assert agent.with_risk("expected-value").q_values(0) == pytest.approx([2, 2], abs=0.5)
    session = onnxruntime.InferenceSession(qventure.export(agent))
    actions, values = session.run(None, {"observation": np.array([0, 1])})
    assert actions[1] == SAFE
    np.testing.assert_allclose(values, agent.q_values([0, 1]), atol=1e-4)


def test_atari_takes_an_attitude_on_the_command_line(capsys):
    short = ["--steps", "200", "--envs", "2", "--eval-episodes", "0", "--out", "run"]
    main(["train", "pong", "--head", "quantile", "--risk", "prospect:loss_aversion=1.5", *short])
    assert qventure.load("run").risk == Prospect(loss_aversion=1.5)
    capsys.readouterr()
    main(["eval", "run", "--risk", "cvar:0.25", "--episodes", "1", "--json"])
    assert json.loads(capsys.readouterr().out)["protocol"].endswith("choosing by cvar:0.25")


def test_a_scalar_head_has_no_attitude(cartpole):
    with pytest.raises(QventureError, match="--head quantile"):
        qventure.evaluate(cartpole, risk="prospect")
    with pytest.raises(QventureError, match="--head quantile"):
        qventure.train("CartPole-v1", risk="prospect")
    with pytest.raises(QventureError, match=r"gamma cannot be 0\.2"):
        qventure.train("CartPole-v1", head="quantile", risk="prospect:gamma=0.2")
