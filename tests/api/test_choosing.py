import json
from pathlib import Path
from statistics import fmean

import pytest
import torch

import qventure

OPTIONS = {"steps": 3200, "finalists": 3, "snapshots": 0, "eval_episodes": 4, "out": "run"}


def playoff():
    results = json.loads(Path("run/playoff.json").read_text())
    return results, {int(steps): scores for steps, scores in results["scores"].items()}


def same_weights(agent, checkpoint):
    other = qventure.load("run", checkpoint)
    return torch.equal(agent.network.output.weight, other.network.output.weight)


def test_the_best_finalist_is_handed_over_and_scored_on_other_episodes():
    agent = qventure.train("CartPole-v1", **OPTIONS)
    results, scores = playoff()
    assert list(scores) == [2400, 2800, 3200]
    assert fmean(scores[results["winner"]]) == max(map(fmean, scores.values()))
    assert results["steps_played"] == sum(map(sum, scores.values()))  # CartPole pays 1 a step
    assert same_weights(agent, results["winner"])
    assert same_weights(agent, "chosen")
    assert agent.steps == 3200
    assert agent.seconds > qventure.load("run", "latest").seconds
    assert agent.evaluation.scores != scores[results["winner"]]


def test_finalists_outlast_a_stop_and_move_with_a_larger_total():
    def stop(row):
        if row["steps"] > 2900:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        qventure.train("CartPole-v1", callback=stop, checkpoint_seconds=0.02, **OPTIONS)
    qventure.resume("run")
    assert list(playoff()[1]) == [2400, 2800, 3200]
    qventure.resume("run", steps=6400)
    assert list(playoff()[1]) == [4800, 5600, 6400]


def test_resuming_a_finished_run_leaves_its_winner_alone():
    qventure.train("CartPole-v1", **OPTIONS)
    files = [Path("run/agents/chosen.safetensors"), Path("run/playoff.json")]
    before = [file.stat().st_mtime_ns for file in files]
    qventure.resume("run")
    assert [file.stat().st_mtime_ns for file in files] == before


def test_without_a_playoff_the_latest_agent_is_chosen():
    agent = qventure.train("CartPole-v1", **OPTIONS | {"finalists": 1})
    assert same_weights(agent, "latest")
    assert not Path("run/playoff.json").exists()


def test_a_playoff_on_atari_can_be_cut_short_but_the_evaluation_is_not():
    options = {"steps": 320, "finalists": 2, "playoff_episodes": 2, "playoff_frames": 200}
    agent = qventure.train("pong", envs=2, eval_episodes=1, out="run", **options)
    results, _ = playoff()
    assert 2 * 2 * (200 - 30) / 4 <= results["steps_played"] <= 2 * 2 * 200 / 4  # up to 30 no-ops
    assert agent.evaluation.truncated == 0
