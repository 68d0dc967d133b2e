import math
from pathlib import Path

import pytest

import qventure
from qventure import QventureError
from qventure.world.scenario import Scenario, find_scenario


def test_a_file_changes_a_terrain_and_arguments_change_the_file():
    Path("site.toml").write_text('terrain = "Rugged"\nbattery = inf\nwall-share = 0.1\nwidth = 9')
    scenario = find_scenario("site.toml", {"width": 12})
    assert scenario == Scenario(terrain="rugged", battery=math.inf, wall_share=0.1, width=12)
    assert scenario.relief == find_scenario(" Rugged").relief > 4
    assert str(scenario) == "rugged, width=12, wall_share=0.1, battery=inf"


def test_listed_chargers_set_their_number():
    assert Scenario(charger_places=[(1, 1)]).chargers == 1
    assert find_scenario(Scenario(charger_places=[(1, 1)]), {"noise": 0}).chargers == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"battery": -5}, "battery cannot be -5"),
        ({"battery": math.nan}, "battery cannot be nan"),
        ({"battery": True}, "battery cannot be True"),
        ({"walls": [[0, 0]]}, r"start: \(0.5, 0.5\) is inside a wall"),
        ({"start": [20, 3]}, r"start: \(20, 3\) is outside the 20 by 20 terrain"),
        ({"start": [2]}, "start cannot be"),
        ({"walls": [[1, 1], [2, "x"]]}, "walls cannot hold 'x'"),
        ({"walls": [[3, 3]], "charger_places": [[3.2, 3.9]]}, "charger_places: .* inside a wall"),
        ({"chargers": 2, "charger_places": [[1, 1]]}, "chargers is 2, but charger_places lists 1"),
        ({"width": 100_000}, "width cannot be 100000"),
        ({"stride": 0}, "stride cannot be 0"),
        ({"stride": 2}, "stride cannot be 2"),
        ({"tool_width": 1}, "tool_width applies only to maps"),
        ({"targets": "frontiers", "terrain_known": True}, "targets cannot be frontiers"),
        ({"worth": [[0, 0, 20, 20, 0]]}, "no ground that is worth"),
        ({"terrain": "alps"}, "terrain cannot be 'alps'"),
        ({"batery": 5}, "Did you mean 'battery'"),
        ({"robot": {"battery": 5}}, r"Unknown table \[robot\]"),
        ({"walls": [[1, 0], [0, 1]], "charger_places": [[5, 5]]}, "charger_places: walls shut"),
    ],
)
def test_an_impossible_setting_is_named(settings, message):
    with pytest.raises(QventureError, match=message):
        qventure.explore("flat", "random", 1, env_args=settings)


def test_an_unknown_world_gets_a_suggestion():
    with pytest.raises(QventureError, match="Did you mean 'hills'"):
        find_scenario("hils")
    with pytest.raises(QventureError, match=r"gone\.toml"):
        find_scenario("gone.toml")
    Path("empty.toml").touch()
    with pytest.raises(QventureError, match="sets nothing"):
        find_scenario("empty.toml")
