import json
import subprocess
import sys
from pathlib import Path

import pytest

import qventure
from qventure.cli.main import main
from qventure.learn.config import Config

EVAL_KEYS = {"mean", "ci95", "scores", "protocol"}


def run_command(*arguments, flags=()):
    command = [sys.executable, *flags, "-m", "qventure", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    result = run_command(*arguments, flags=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "train" in result.stdout
    assert "qventure.cli.main" in imported
    # Gymnasium is there, since importing qventure registers the worlds with it.
    assert not imported & {"torch", "numba", "scipy", "matplotlib", "ale_py"}


def test_every_option_has_a_flag(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    main(["train", "--help"])
    text = capsys.readouterr().out
    assert [name for name in Config.model_fields if f"--{name.replace('_', '-')}" not in text] == [
        "env_args"
    ]
    assert "--env-arg" in text


def test_flags_beat_the_file_and_unset_flags_leave_the_preset_alone(capsys):
    Path("options.toml").write_text("gamma = 0.5\nn_step = 2\nsteps = 160")
    main(["train", "CartPole-v1", "--config", "options.toml", "--n-step", "4", "--no-dueling"])
    config = qventure.load("runs/cartpole").config
    assert (config["gamma"], config["n_step"], config["dueling"]) == (0.5, 4, False)
    assert config["layer_norm"]
    assert "over 30 episodes" in capsys.readouterr().out


def test_json_is_all_of_standard_output_even_if_the_environment_prints(capsys):
    Path("noisy.py").write_text(
        "import gymnasium\nprint('hello')\n"
        "gymnasium.register('Noisy-v0', 'gymnasium.envs.classic_control:CartPoleEnv')"
    )
    trained = json.loads(run_command("train", "noisy:Noisy-v0", "--steps", "160", "--json").stdout)
    assert EVAL_KEYS | {"run", "steps", "seconds"} <= set(trained)
    assert (trained["steps"], len(trained["scores"])) == (160, 30)

    main(["eval", trained["run"], "--env", "CartPole-v1", "--json"])
    scored = json.loads(capsys.readouterr().out)
    assert set(scored) >= EVAL_KEYS
    assert scored["scores"] == trained["scores"]


@pytest.mark.parametrize("no", ["false", "False", "FALSE"])
def test_arguments_for_the_environment_are_typed_and_kept_for_later(no, capsys):
    arguments = ["--env-arg", f"is_slippery={no}", "--env-arg", "map_name=8x8"]
    main(["train", "FrozenLake-v1", "--steps", "160", "--out", "run", *arguments])
    main(["resume", "run", "--steps", "320", "--env", "FrozenLake-v1", "--json"])
    resumed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert resumed["steps"] == 320
    assert "is_slippery=False, map_name='8x8'" in resumed["protocol"]
    main(["eval", "run", "--env-arg", "is_slippery=true"])
    assert "is_slippery=True, map_name='8x8'" in capsys.readouterr().out


def test_watch_writes_the_video_that_it_names(pong, capsys):
    arguments = ["--out", "clip.gif", "--max-steps", "2", "--checkpoint", "best", "--json"]
    main(["watch", str(pong.run), *arguments])
    assert Path(json.loads(capsys.readouterr().out)["video"]).read_bytes().startswith(b"GIF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train pnog", "Did you mean 'pong'?"),
        ("train pong --gama 0.9", "--gamma"),
        ("train pong --gamma 2", "gamma cannot be"),
        ("train pong --steps many", "steps"),
        ("train pong --config missing.toml", "missing.toml"),
        ("train", "ENV"),
        ("train CartPole-v1 --env-arg wind", "NAME=VALUE"),
        ("train CartPole-v1 --env-arg wind=1", "unexpected keyword argument 'wind'"),
        ("train pong --env-arg mode=1", "takes no env_args"),
        ("train Pendulum-v1", "need Discrete"),
        ("trian pong", "train"),
        ("eval nowhere", "nowhere is not a run folder"),
    ],
)
def test_a_mistake_gets_a_short_message_and_a_failing_status(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    output = capsys.readouterr()
    assert stop.value.code
    assert not output.out
    assert message in output.err
    assert len(output.err.splitlines()) <= 2
