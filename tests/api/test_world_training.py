import shutil
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch

import qventure
from qventure import Scenario
from qventure.envs.practice import PracticeBatch
from qventure.envs.scores import Scorekeeper
from qventure.risk import Prospect
from qventure.world.site import Site

# One battery covers about half of it.
YARD = Scenario(width=6, height=6, battery=18, chargers=2)


def explore(agent, world=YARD, missions=200, **options):
    return qventure.explore(world, agent, missions, progress=False, **options)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yard")
    file = folder / "yard.toml"
    file.write_text("width = 6\nheight = 6\nbattery = 18\nchargers = 2")
    options = {"steps": 150_000, "update_every": 64, "exploration_steps": 30_000}
    options |= {"batch_size": 128, "playoff_episodes": 50, "eval_episodes": 30}
    agent = qventure.train(file, out=folder / "run", **options)
    file.unlink()
    return agent


def test_the_learner_finds_out_how_to_charge(learned):
    assert explore("first-candidate").completed == 0
    assert explore(learned.run).completed > explore("random").completed + 0.6


def test_the_run_keeps_its_scenario_and_plays_on_other_sizes(learned):
    assert qventure.evaluate(learned.run) == learned.evaluation
    assert "width=6" in learned.evaluation.protocol
    larger = explore(learned, Scenario(terrain="rugged", width=31, height=9), 4)
    assert larger.missions["coverage"].min() > 0.1


def test_neutral_prospect_theory_makes_the_learners_own_choices(learned):
    neutral = Prospect(alpha=1, beta=1, loss_aversion=1, gamma=1, delta=1)
    expected = explore(learned).missions.tolist()
    assert explore(learned, risk=neutral).missions.tolist() == expected
    assert explore(learned, risk="prospect").missions.tolist() != expected


def test_an_attitude_judges_the_whole_payoff_against_the_reference(learned):
    observation, info = gymnasium.make("qventure/Flat-v0", world=YARD).reset(seed=1)
    observation["standing"] = np.array([30, 110], np.float32)
    parts = [torch.tensor(observation[part.path[0]])[None] for part in learned.spaces.parts]
    quantiles = (learned.network(parts) * learned.network.value_unit).detach()[0]
    expected = Prospect().certainty_equivalent(quantiles + 30, reference=110) - 30
    wary = learned.with_risk("prospect")
    assert wary.q_values(observation) == pytest.approx(expected, abs=0.01)

    session = onnxruntime.InferenceSession(qventure.export(wary, "wary.onnx"))
    inputs = {f"observation.{name}": part[None] for name, part in observation.items()}
    actions, _ = session.run(None, inputs | {"action_mask": info["action_mask"][None] > 0})
    assert actions[0] == wary.act(observation, info["action_mask"])


def test_a_world_is_filmed_and_resumed(learned):
    assert qventure.watch(learned, "clip.mp4", max_steps=3).stat().st_size > 5000
    shutil.copytree(learned.run, "run")
    assert qventure.resume("run", steps=152_000).evaluation.protocol == learned.evaluation.protocol


@pytest.mark.parametrize("options", [{"head": "categorical"}, {"preset": "ddqn"}], ids=str)
def test_other_heads_and_presets_train_alike_on_one_thread_or_two(options):
    short = {"steps": 2560, "envs": 64, "update_every": 32, "eval_episodes": 0} | options
    one, two = (qventure.train("qventure/Hills-v0", threads=n, **short) for n in (1, 2))
    assert one.run == Path("runs/hills")
    assert torch.equal(one.network.output.weight, two.network.output.weight)


def test_practice_is_never_scored_and_ends_on_time():
    envs, scorekeeper = (
        PracticeBatch(Site(YARD), np.arange(16), 1, 0, until=16 * 100),
        Scorekeeper(16),
    )
    envs.reset()
    scored = []
    for _ in range(200):
        envs.send(np.zeros(16, np.int64))
        scored.append(scorekeeper.record(envs.receive()))
    early = [episode for episodes in scored[:50] for episode in episodes]
    assert {episode.env for episode in early} == {0, 8}
    assert max(episode.score for episodes in scored for episode in episodes) < 80
    assert (envs.missions.robots["capacity"] == 18).all()
    assert len({episode.env for episodes in scored[150:] for episode in episodes}) == 16


def test_a_drill_pays_for_the_energy_that_it_saves():
    corridor = Scenario(width=10, height=1, noise=0, chargers=0)
    envs = PracticeBatch(Site(corridor), np.arange(16), 1, 0, until=10**6)
    drills = np.isinf(envs.missions.robots["battery"])
    envs.reset()
    envs.send(np.zeros(16, np.int64))
    step = envs.receive()  # half a unit of driving covers the second tile
    assert 4 < drills.sum() < 15
    assert step.rewards == pytest.approx(np.where(drills, 2 * (0.85 - 0.5), 20))
    assert step.practice[drills].all()
