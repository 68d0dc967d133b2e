from pathlib import Path

import pytest

from plans import write_movingai
from qventure import QventureError
from qventure.learn.presets import PRESETS
from qventure.studies.spec import plan_study

SPEC = {"envs": ["hills"], "agents": ["prospect", "dqn"], "seeds": 2}


def ids(**changes):
    return {trial.id for cell in plan_study(SPEC | changes).cells for trial in cell.trials}


def test_a_swept_setting_goes_to_whatever_takes_it():
    sweep = {"battery": [80, 90], "loss-aversion": [1, 3], "gamma": [0.9]}
    cells = plan_study(SPEC | {"sweep": sweep}).cells
    assert [(cell.condition, cell.agent, len(cell.trials)) for cell in cells[:3]] == [
        ("hills, battery=80", "prospect, loss_aversion=1", 1),
        ("hills, battery=80", "dqn, gamma=0.9", 2),
        ("hills, battery=80", "prospect, loss_aversion=3", 1),
    ]
    assert len(cells) == 6
    assert cells[2].trials[0].agent == "prospect:loss_aversion=3.0"
    assert cells[4].trials[1].env_args == {"battery": 90}


def test_a_trial_is_reused_only_if_nothing_that_it_depends_on_has_changed(monkeypatch):
    before = ids()
    assert before < ids(seeds=3, name="renamed")
    assert before == ids(agents=[{"name": "mine", "agent": "prospect"}, "dqn"])
    for change in ({"missions": 5}, {"mission_seed": 1}, {"envs": [{"env": "hills", "noise": 0}]}):
        assert not before & ids(**change)
    monkeypatch.setitem(PRESETS["dqn"]["gymnasium"], "batch_size", 7)
    assert len(before & ids()) == 1


def test_an_edited_map_or_scenario_file_makes_new_trials():
    Path("site.toml").write_text(f'map = "{write_movingai(".... ....")}"')
    before = ids(envs=["site.toml"])
    write_movingai(".... .#..")
    assert not before & ids(envs=["site.toml"])


@pytest.mark.parametrize(("name", "trials"), [("thesis", 60), ("atari", 27)])
def test_the_built_in_studies_are_valid(name, trials):
    assert sum(len(cell.trials) for cell in plan_study(name).cells) == trials


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agents": ["prospekt"]}, "Did you mean 'prospect'"),
        ({"envs": ["CartPole-v1"]}, "CartPole-v1 is not a world"),
        ({"envs": []}, "envs cannot be"),
        ({"sweep": {"batery": [1]}}, "Did you mean 'battery'"),
        ({"sweep": {"battery": 5}}, "give battery a list"),
        ({"sweep": {"battery": [-1]}}, "battery cannot be -1"),
        ({"seeds": [1, 1]}, "lists a seed twice"),
        ({"options": {"seed": 1}}, "Set seeds for the study"),
        ({"agents": [{"name": "a"}, {"name": "a", "gamma": 0.5}]}, "Two different agents"),
        ({"seeds": 999, "sweep": {"battery": list(range(1, 999))}}, "the limit is"),
        ({"mission": 5}, "Did you mean 'missions'"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(changes, message):
    with pytest.raises(QventureError, match=message):
        plan_study(SPEC | changes)
