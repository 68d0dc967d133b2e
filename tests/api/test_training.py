import json
from pathlib import Path

import numpy as np
import pytest
import torch

import qventure
from qventure import QventureError
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics
from toys import Lock

BRIEFLY = {"steps": 320, "eval_episodes": 0, "device": "cpu"}


def weights(agent):
    return torch.cat([weight.flatten() for weight in agent.network.state_dict().values()])


def test_the_run_folder_is_complete(cartpole):
    files = {path.name for path in cartpole.run.glob("[!.]*")}
    assert files == {
        *("run.json", "metrics.jsonl", "evaluation.json", "curve.png", "agents", "tensorboard"),
        "checkpoint",
    }
    description = json.loads((cartpole.run / "run.json").read_text())
    assert description["format"] == 1
    assert description["config"]["seed"] == 3
    assert torch.__version__.startswith(description["versions"]["torch"])
    stored = json.loads((cartpole.run / "evaluation.json").read_text())
    assert stored["scores"] == cartpole.evaluation.scores
    assert stored["protocol"] == description["protocol"]

    (events,) = (cartpole.run / "tensorboard").iterdir()
    for tag in (b"rollout/ep_rew_mean", b"train/loss", b"time/fps", b"eval/mean_reward"):
        assert tag in events.read_bytes()


def test_metrics_hold_whole_episodes_and_the_best_agent_is_at_their_peak(cartpole):
    run = RunFolder.open(cartpole.run)
    episodes, progress = read_metrics(run, "episode"), read_metrics(run, "progress")
    assert episodes
    assert all(row["score"] == row["length"] for row in episodes)  # CartPole pays 1 a step
    assert progress[-1]["mean_score"] == np.mean([row["score"] for row in episodes[-16:]])
    eligible = [row for row in progress if row["steps"] >= episodes[15]["steps"]]
    peak = max(eligible, key=lambda row: (row["mean_score"], row["steps"]))
    assert qventure.load(cartpole.run, "best").steps == peak["steps"]


def test_snapshots_can_be_picked(cartpole):
    early, last = qventure.load(cartpole.run, 640), qventure.load(cartpole.run, 3200)
    assert (early.steps, last.steps) == (640, 3200)
    assert torch.equal(weights(last), weights(cartpole))
    assert not torch.equal(weights(early), weights(cartpole))
    with pytest.raises(QventureError, match="best, chosen, latest, 640, 1280, 1920, 2560, 3200"):
        qventure.load(cartpole.run, 7)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("CartPole-v1", {}),
        ("ALE/Breakout-v5", {"envs": 2, "threads": 2, "steps": 200}),
        ("pong", {"envs": 2, "threads": 2, "steps": 40, "preset": "ddqn"}),
    ],
)
def test_the_seed_decides_the_run(env, options):
    first, again, other = (
        weights(qventure.train(env, seed=seed, **BRIEFLY | options)) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    qventure.train(Lock, **BRIEFLY)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_existing_run_is_never_overwritten():
    first, second = (qventure.train("CartPole-v1", **BRIEFLY).run for _ in range(2))
    assert (first, second) == (Path("runs/cartpole"), Path("runs/cartpole-2"))
    before = {path: path.read_bytes() for path in first.rglob("*") if path.is_file()}
    with pytest.raises(QventureError, match="already exists"):
        qventure.train("CartPole-v1", out=first, seed=9, **BRIEFLY)
    assert before == {path: path.read_bytes() for path in first.rglob("*") if path.is_file()}


def test_a_refused_run_leaves_nothing_behind():
    with pytest.raises(QventureError, match="Use --replay-size"):
        qventure.train("CartPole-v1", replay_size=10**13)
    assert not list(Path().iterdir())


def test_the_callback_is_given_every_row_of_the_metrics():
    rows = []
    agent = qventure.train(Lock, callback=rows.append, **BRIEFLY | {"eval_episodes": 1})
    assert rows == list(map(json.loads, (agent.run / "metrics.jsonl").read_text().splitlines()))
    assert {row["kind"] for row in rows} == {"episode", "progress", "evaluation"}


def test_every_kind_of_space_is_learned_from(parcel):
    assert parcel.evaluation.mean > 0.9  # missing one part would give 0.83


def test_a_function_trains_and_its_agent_acts_in_the_environments_own_terms():
    agent = qventure.train(lambda: Lock(first_action=5), steps=8000)
    assert agent.evaluation.mean == 1
    observations = [[1, 0, 0, 1, 0, 0], [0, 0, 1, 1, 0, 0]]
    assert agent.act(observations[1]) == 7
    assert agent.act(observations).tolist() == [5, 7]
    with pytest.raises(QventureError, match=r"shaped \(6,\)"):
        agent.act([1, 2])
    with pytest.raises(QventureError, match="never loads code"):
        qventure.evaluate(agent.run)
    assert qventure.evaluate(agent.run, env=Lock).mean == 1
