import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from statistics import fmean

import psutil
import pytest

import qventure
from plans import OFFICE, greys, write_ros
from qventure import QventureError
from qventure.cli.main import main
from qventure.studies import cluster
from qventure.studies.spec import plan_study
from qventure.studies.trials import run_trial

SCRIPT = "<script>alert(1)</script> $\\x$"
YARD = {
    "envs": [{"env": "flat", "width": 8, "height": 8, "battery": 25, "name": "yard"}],
    "agents": [{"name": SCRIPT, "agent": "thesis-rational"}, {"name": "=1+1", "agent": "random"}],
    "missions": 60,
}


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(file).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def results(folder):
    return {file: file.stat().st_mtime_ns for file in Path(folder).glob("trials/*/result.json")}


def test_a_study_reports_safely_and_never_repeats_a_trial():
    found = qventure.study(YARD, out="found", progress=False)
    page = Page(found.page)
    assert "script" not in page.tags
    assert f"{SCRIPT} covers the most ground" in page.text
    assert page.text.index("It beats =1+1.") < page.text.index("Results")
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    with Path("found/report-files/results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == {SCRIPT, "'=1+1"}
    alone = qventure.explore(
        qventure.Scenario(width=8, height=8, battery=25), "thesis-rational", 60
    )
    assert float(rows[0]["mean"]) == pytest.approx(100 * alone.completed)
    assert Path("found/report-files/1-mean-completed.svg").read_text().startswith("<?xml")

    before = results("found")
    fewer = qventure.study(YARD | {"agents": ["random"]}, out="found", progress=False)
    assert results("found") == before
    assert {row["agent"] for row in fewer.tables["results"]} == {"random"}


def test_a_failed_trial_is_reported_and_fails_the_command(capsys):
    Path("bad.toml").write_text(
        'agents = ["random"]\nmissions = 2\n[[envs]]\nenv = "flat"\nname = "shut"\n'
        "walls = [[1, 0], [0, 1]]\ncharger_places = [[5, 5]]"
    )
    with pytest.raises(SystemExit, match="1"):
        main(["study", "bad.toml", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["verdicts"] == {"shut": ["random lacks 1 of its 1 trials."]}
    assert "walls shut" in Page("runs/bad-study/report.html").text


def test_a_killed_study_goes_on_from_its_checkpoints():
    Path("pole.toml").write_text(
        'envs = ["CartPole-v1"]\nagents = ["dqn"]\nseeds = 2\nepisodes = 3\n'
        "[options]\nsteps = 9600\ncheckpoint_seconds = 0.2"
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "qventure", "study", "pole.toml", "--workers=2"]
    )
    while not list(Path().glob("runs/*/trials/*/run/agents/3840.safetensors")):
        assert process.poll() is None
        time.sleep(0.02)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    psutil.wait_procs(workers, timeout=2)
    assert not results("runs/pole-study")
    early = {
        file: file.stat().st_mtime_ns for file in Path().glob("runs/*/trials/*/run/agents/1920.*")
    }

    found = qventure.study("pole.toml", progress=False)
    assert (found.failures, found.tables["results"][0]["steps"]) == ([], 9600)
    assert any(file.stat().st_mtime_ns == written for file, written in early.items())
    figures = {file.stem for file in Path("runs/pole-study/report-files").glob("*.svg")}
    assert figures >= {f"1-learning-by-{axis}" for axis in ("steps", "episodes", "seconds")}
    assert "1-calibration" in figures


def test_a_trial_takes_its_map_to_another_machine_and_gives_the_same_result():
    spec = {"envs": [write_ros(greys(OFFICE))], "agents": ["random"], "missions": 2}
    (trial,) = plan_study(spec).cells[0].trials
    run_trial(trial, Path("here"))
    packed = cluster._packed_map(trial.env_args["map"])
    for file in Path().glob("plan.*"):
        file.unlink()
    cluster.unpack(cluster.run_elsewhere(trial, packed), Path("there"))
    assert (
        Path("there/missions/missions.csv").read_text()
        == Path("here/missions/missions.csv").read_text()
    )
    with pytest.raises(QventureError, match="A node has qventure"):
        cluster.run_elsewhere(replace(trial, inputs={"qventure": "0"}), packed)


def test_plain_runs_are_compared_and_a_copy_is_not_a_second_seed(cartpole):
    other = qventure.train("CartPole-v1", preset="dqn", steps=320, eval_episodes=2)
    found = qventure.report(cartpole.run, other.run, cartpole.run, progress=False)
    assert "needs at least 3 training seeds" in found.verdicts["CartPole-v1"][0]
    assert {row["mean"] for row in found.tables["results"]} == {
        cartpole.evaluation.mean,
        other.evaluation.mean,
    }
    lines = (other.run / "metrics.jsonl").read_text().splitlines()
    scores = [row["score"] for row in map(json.loads, lines) if row.get("kind") == "episode"]
    seed = found.tables["seeds"][-1]
    assert (seed["seed"], seed["score"]) == (0, other.evaluation.mean)
    assert seed["episodes"] == len(scores)
    assert seed["mean_of_the_last_10"] == pytest.approx(fmean(scores[-10:]))
    over_seeds = {(row["agent"], row["measure"]): row["mean"] for row in found.tables["learning"]}
    assert over_seeds[seed["agent"], "overestimate"] == seed["overestimate"]
    shutil.copytree(other.run, "copy")
    with pytest.raises(QventureError, match="seed and options of another"):
        qventure.report(other.run, "copy")


def test_nothing_of_the_users_is_overwritten():
    Path("mine").mkdir()
    Path("mine/notes.html").write_text("<p>Mine")
    with pytest.raises(QventureError, match="is not a study"):
        qventure.study(YARD, out="mine")
    qventure.explore("flat", "random", 2, out="missions")
    with pytest.raises(QventureError, match="is not a report"):
        qventure.report("missions", out="mine/notes.html")
    with pytest.raises(QventureError, match="not the folder of a study"):
        qventure.report("mine")
