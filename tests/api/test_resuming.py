import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import qventure
from qventure import QventureError
from qventure.envs.names import find_task
from qventure.learn.config import Config
from qventure.learn.loop import Training
from qventure.runs.checkpoint import Checkpoint
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics
from toys import Lock

BRIEFLY = {"steps": 1600, "eval_episodes": 2, "device": "cpu", "out": "run"}


def signal_at(steps, number=signal.SIGINT):
    def callback(row):
        if (row["kind"], row["steps"]) == ("progress", steps):
            os.kill(os.getpid(), number)

    return callback


def assert_metrics_are_whole(steps):
    rows = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    keys = [(row["kind"], row["steps"], row.get("env")) for row in rows]
    assert len(set(keys)) == len(keys)
    progress = [row for row in rows if row["kind"] == "progress"]
    assert [row["steps"] for row in progress] == list(range(steps // 100, steps + 1, steps // 100))
    seconds = [row["seconds"] for row in progress]
    assert seconds == sorted(seconds)
    return progress


def test_a_restored_training_goes_on_bit_for_bit_as_the_original_does():
    task = find_task("CartPole-v1")
    options = {"prioritized": True, "standardise": True, "rescale_values": True, "n_step": 3}
    options |= {"average_over": 9, "warmup_steps": 100, "exploration_steps": 900, "target_every": 7}
    config = Config(steps=1200, replay_size=400, hidden_units=8, device="cpu", **options)

    def play(training, until):
        envs = task.open(training.steps + np.arange(config.envs), frame_size=0, threads=1)
        next(tick for tick in training.play(envs) if tick.steps >= until)

    original = Training(config, task.spaces)
    play(original, 600)
    Checkpoint(Path("saved")).save(original.states())
    restored = Training(config.model_copy(update={"seed": 5}), task.spaces)
    restored.restore(Checkpoint(Path("saved")).load(restored.states()))
    play(original, 1200), play(restored, 1200)
    np.testing.assert_equal(restored.states(), original.states())


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_and_the_schedules_go_on_from_there(number, stop):
    with pytest.raises(stop) as stopped:
        qventure.train("CartPole-v1", callback=signal_at(480, number), **BRIEFLY)
    assert stopped.value.__notes__ == [
        "The checkpoint is at step 480. To go on: qventure resume run"
    ]
    assert qventure.load("run").steps == 480
    assert qventure.resume("run").steps == 1600

    unbroken = qventure.train("CartPole-v1", **BRIEFLY | {"out": "unbroken"})
    expected = read_metrics(RunFolder.open(unbroken.run), "progress")
    for ours, theirs in zip(assert_metrics_are_whole(1600), expected, strict=True):
        assert all(ours[key] == theirs[key] for key in ("epsilon", "learning_rate", "updates"))


def test_runs_killed_at_random_moments_resume_and_finish():
    command = [sys.executable, "-m", "qventure"]
    # Saving this often puts most kills inside a save.
    arguments = ["train", "CartPole-v1", "--steps", "16000", "--checkpoint-seconds", "0.05"]
    arguments += ["--out", "run", "--replay-size", "2000"]
    rows = Path("run/metrics.jsonl")
    for delay in np.random.default_rng(0).uniform(0, 0.1, 3):
        size = rows.stat().st_size if rows.exists() else 0
        with subprocess.Popen([*command, *arguments]) as process:
            while not rows.exists() or rows.stat().st_size < size + 6000:
                assert process.poll() is None
                time.sleep(0.005)
            with pytest.raises(QventureError, match="Another process is training in run"):
                qventure.resume("run")
            time.sleep(delay)
            process.kill()
        arguments = ["resume", "run"]
    with rows.open("a") as file:
        file.write('{"kind": "epis')
    assert qventure.resume("run").steps == 16000
    assert_metrics_are_whole(16000)
    assert not list(Path("run").glob("*/.*"))


def test_a_fault_keeps_the_last_checkpoint_and_its_later_rows_are_not_repeated():
    class Flaky(Lock):
        presses_left = 30

        def step(self, action):
            self.presses_left -= 1
            return super().step(action) if self.presses_left else ([np.nan] * 6, 0, 0, 0, {})

    with pytest.raises(QventureError, match="holds nan") as fault:
        qventure.train(Flaky, **BRIEFLY)
    assert "qventure.resume('run', env=Flaky)" in fault.value.__notes__[0]
    Flaky.presses_left = -1
    assert qventure.resume("run", env=Flaky).steps == 1600
    assert_metrics_are_whole(1600)


def test_weights_that_blow_up_are_never_saved():
    with pytest.raises(QventureError, match="became"):
        qventure.train(Lock, learning_rate=1e38, checkpoint_seconds=1e-9, **BRIEFLY)
    assert all(weight.isfinite().all() for weight in qventure.load("run").network.parameters())


def test_a_finished_run_is_left_as_it_is_or_taken_further(cartpole):
    shutil.copytree(cartpole.run, "run")
    rows = Path("run/metrics.jsonl").read_text()
    again = qventure.resume("run")
    assert (again.evaluation, Path("run/metrics.jsonl").read_text()) == (cartpole.evaluation, rows)
    assert torch.equal(again.network.output.weight, cartpole.network.output.weight)
    assert again.seconds == cartpole.seconds
    with pytest.raises(QventureError, match="cannot be below the planned 3,200"):
        qventure.resume("run", steps=500)

    assert qventure.resume("run", steps=4000).steps == 4000
    assert Path("run/metrics.jsonl").read_text().startswith(rows)
    description = json.loads(Path("run/run.json").read_text())
    assert (description["config"]["steps"], description["earlier"][0]["until_steps"]) == (
        4000,
        3200,
    )


def test_a_run_without_its_checkpoint_is_refused_and_untouched(cartpole):
    shutil.copytree(cartpole.run, "run", ignore=shutil.ignore_patterns("checkpoint"))
    with pytest.raises(QventureError, match="checkpoint is missing"):
        qventure.resume("run", steps=9999)
    for name in ("metrics.jsonl", "run.json"):
        assert Path("run", name).read_text() == (cartpole.run / name).read_text()


def test_another_environment_is_refused(cartpole):
    shutil.copytree(cartpole.run, "run")
    with pytest.raises(QventureError, match="Acrobot-v1 has 3 actions"):
        qventure.resume("run", env="Acrobot-v1")
