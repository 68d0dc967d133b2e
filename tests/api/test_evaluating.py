import json
import shutil
from pathlib import Path

import pytest

import qventure
from qventure import QventureError


def test_a_stored_run_repeats_its_evaluation_and_another_seed_does_not(cartpole):
    assert qventure.evaluate(cartpole.run, 5) == cartpole.evaluation
    assert qventure.evaluate(cartpole.run, 5, seed=4).scores != cartpole.evaluation.scores


def test_another_protocol_can_be_tried(pong):
    evaluation = qventure.evaluate(pong, 1, env="ALE/Pong-v5")
    assert "sticky actions 0.25" in evaluation.protocol
    assert -21 <= evaluation.mean <= -15


def test_an_environment_of_another_shape_is_refused(cartpole):
    with pytest.raises(QventureError, match="Acrobot-v1 has 3 actions"):
        qventure.evaluate(cartpole, env="Acrobot-v1")


def test_a_run_cannot_make_us_import_a_module(cartpole, monkeypatch):
    shutil.copytree(cartpole.run, "sent")
    Path("planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(".")
    file = Path("sent/run.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"env": "planted:CartPole-v1"}))
    with pytest.raises(QventureError, match="--env"):
        qventure.evaluate("sent")


@pytest.mark.parametrize("file", ["run.json", "agents/chosen.safetensors"])
def test_a_damaged_file_is_named(cartpole, file):
    shutil.copytree(cartpole.run, "run")
    path = Path("run", file)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(QventureError, match=f"{path.name} is damaged"):
        qventure.load("run")


def test_a_run_cannot_name_a_module_in_an_argument_either(cartpole):
    shutil.copytree(cartpole.run, "sent")
    description = json.loads(Path("sent/run.json").read_text())
    description["config"]["env_args"] = {"inner": {"ids": ["planted:CartPole-v1"]}}
    Path("sent/run.json").write_text(json.dumps(description))
    for call in (qventure.evaluate, qventure.watch, qventure.resume):
        with pytest.raises(QventureError, match="never loads code"):
            call("sent")


def test_one_changed_bit_of_a_weight_is_noticed(cartpole):
    shutil.copytree(cartpole.run, "run")
    path = Path("run/agents/chosen.safetensors")
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(QventureError, match=r"chosen\.safetensors is damaged"):
        qventure.load("run")


def test_a_newer_format_is_refused():
    Path("run.json").write_text('{"format": 2}')
    with pytest.raises(QventureError, match="has format 2"):
        qventure.load(".")
