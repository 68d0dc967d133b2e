import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from scipy import stats

import qventure
from qventure import QventureError, Scenario
from qventure.cli.main import main

SMALL = Scenario(terrain="rugged", width=8, height=8, battery=30)


def test_the_command_prints_json_and_stores_each_mission_and_the_first_ones_pictures(capsys):
    Path("site.toml").write_text("width = 8\nheight = 8\nbattery = 25")
    main(["explore", "site.toml", "--agent", "thesis-rational", "--missions", "40", "--json"])
    printed = json.loads(capsys.readouterr().out)
    with Path("runs/flat-missions/missions.csv").open() as file:
        rows = list(csv.DictReader(file))
    finished = [row for row in rows if row["ending"] == "completed"]
    assert 0 < len(finished) < len(rows) == printed["missions"] == 40
    assert printed["completed"] == len(finished) / 40
    wilson = stats.binomtest(len(finished), 40).proportion_ci(method="wilson")
    assert printed["completed_ci95"] == pytest.approx(list(wilson))
    for name in ("coverage", "time", "distance", "energy", "battery_left"):
        assert printed[name] == pytest.approx(stats.tmean([float(row[name]) for row in rows]))
    distances = stats.ttest_1samp([float(row["distance"]) for row in finished], 0)
    assert printed["finished"]["distance_ci95"] == pytest.approx(
        list(distances.confidence_interval())
    )
    with Image.open("runs/flat-missions/mission.png") as picture:
        assert picture.width > 1500
    assert Path("runs/flat-missions/mission.pdf").read_bytes().startswith(b"%PDF")


def test_the_table_has_all_finished_and_failed_missions():
    corridor = Scenario(width=10, height=1, noise=0, chargers=0)
    lines = [
        line.split() for line in str(qventure.explore(corridor, "first-candidate", 2)).splitlines()
    ]
    assert lines[4][:8] == ["All", "2", "1.2", "±", "0.0", "8.5", "±", "0.0"]
    assert lines[5][:2] == ["Finished", "2"]
    assert lines[6] == ["Failed", "0", *"------"]


def test_an_unlimited_battery_gives_strict_json():
    found = qventure.explore("flat", "first-candidate", 2, env_args={"battery": "inf"})
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["battery_left"] is None


def test_more_missions_begin_with_the_same_ones():
    few, many = (qventure.explore(SMALL, "random", count, seed=3).missions for count in (3, 300))
    assert few.tolist() == many[:3].tolist()
    assert qventure.explore(SMALL, "random", 3, seed=4).missions.tolist() != few.tolist()


def test_an_animation_is_written_and_results_are_never_overwritten():
    tiny = Scenario(width=3, height=3)
    qventure.explore(tiny, "random", 1, out="found", animate=True)
    with Image.open("found/mission.gif") as animation:
        assert animation.n_frames > 3
    with pytest.raises(QventureError, match="already exists"):
        qventure.explore(tiny, "random", 1, out="found")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "prospekt"}, "Did you mean 'prospect'"),
        ({"agent": "prospect:gamma=0.2"}, "gamma cannot be 0.2"),
        ({"agent": "prospect", "risk": "cvar"}, "--agent cvar"),
        ({"missions": 0}, "missions cannot be 0"),
        ({"missions": 10**9}, "The limit is"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(arguments, message):
    with pytest.raises(QventureError, match=message):
        qventure.explore("flat", out=True, **arguments)
    assert not Path("runs").exists()


def test_an_agent_from_another_environment_is_refused(cartpole):
    with pytest.raises(QventureError, match="trained on CartPole-v1"):
        qventure.explore("flat", cartpole.run)


def test_planning_needs_no_pytorch():
    code = (
        "import sys, qventure; qventure.explore('flat', missions=1); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
