from pathlib import Path

import pytest

from qventure import QventureError
from qventure.learn.config import Config
from qventure.learn.presets import PRESETS, build_config, chosen_options


def build(toml=None, task="pong", **options):
    file = Path("options.toml") if toml is not None else None
    if file:
        file.write_bytes(toml.encode() if isinstance(toml, str) else toml)
    return build_config(task, "atari", chosen_options(file, options))


def test_presets_hold_only_known_options():
    for preset in PRESETS.values():
        tables = {"atari", "gymnasium", "images", "world", "logged", "budgets", "tiers", "cuda"}
        assert set(preset) - {"extends", *tables} <= set(Config.model_fields)


def test_dqn_is_the_plain_agent_and_ddqn_differs_in_one_option():
    dqn, ddqn = (build(preset=name).model_dump(exclude={"preset"}) for name in ("dqn", "ddqn"))
    plain = {"encoder": "nature", "frame_size": 84, "hidden_units": 512, "hidden_layers": 1}
    plain |= {"prioritized": False, "n_step": 1, "loss": "squared", "head": "scalar"}
    plain |= {"dueling": False, "layer_norm": False, "double": "off", "target_network": True}
    assert plain.items() <= dqn.items()
    assert ddqn == dqn | {"double": "on"}


def test_only_the_budget_depends_on_the_game():
    pong = build(task="pong")
    assert pong.steps < build(task="boxing").steps
    assert pong == build(task="boxing", steps=pong.steps)
    assert build(task="boxing") == build(task="pong", steps=build(task="boxing").steps)


def test_a_longer_budget_and_a_gpu_change_only_what_was_not_set():
    short, long, on_gpu = build(steps=399_999), build(steps=400_000), build(device="cuda:1")
    assert long.replay_size > short.replay_size
    assert on_gpu.batch_size > short.batch_size
    config = build(steps=10**7, device="cuda", replay_size=999, batch_size=5)
    assert (config.replay_size, config.batch_size) == (999, 5)


def test_options_beat_the_file_which_beats_the_preset():
    config = build('preset = "ddqn"\ngamma = 0.5\nn_step = 7', n_step=2)
    assert (config.double, config.gamma, config.n_step) == ("on", 0.5, 2)


def test_arguments_for_the_environment_are_merged_one_by_one():
    config = build("[env_args]\nsize = 3\nwind = true", env_args={"size": (4, 5)})
    assert config.env_args == {"size": [4, 5], "wind": True}


def test_a_file_as_windows_saves_it_with_names_as_flags_spell_them():
    config = build("\ufeffbatch-size = 8\r\nsteps = 1e5\r\ndouble = true\r\n")
    assert (config.batch_size, config.steps, config.double) == (8, 100_000, "on")


def test_a_short_budget_shortens_only_the_phases_that_were_not_set():
    config = build(steps=1000)
    assert (config.warmup_steps, config.exploration_steps, config.finalists) == (100, 500, 1)
    assert build(steps=1000, warmup_steps=900).warmup_steps == 900


@pytest.mark.parametrize(
    ("toml", "options", "message"),
    [
        (None, {"gama": 0.9}, "Unknown option 'gama'. Did you mean 'gamma'"),
        ("learnig_rate = 1", {}, "options.toml: .*Did you mean 'learning_rate'"),
        ("[train]\ngamma = 0.9", {}, r"Unknown table \[train\]"),
        ("gamma = 0,9", {}, "Cannot read options.toml .*line 1"),
        ("gamma = 0.9".encode("utf-16"), {}, "in UTF-8"),
        ("n-step = 1\nn_step = 2", {}, "twice"),
        ("gamma = nan", {}, "gamma cannot be nan"),
        ("n_step = true", {}, "n_step cannot be True"),
        (None, {"gamma": 1.5}, "gamma cannot be 1.5"),
        (None, {"head": "c51"}, "'scalar', 'categorical' or 'quantile'"),
        (None, {"preset": "rainbow"}, "Choose from dqn, ddqn, nfq, td-gammon, fast"),
        (None, {"value_min": 20}, "must be below value_max"),
        (None, {"preset": "ddqn", "target_network": False}, "needs two networks"),
        (None, {"steps": 10, "warmup_steps": 20}, "Nothing would be learned"),
    ],
)
def test_a_bad_option_is_named(toml, options, message):
    with pytest.raises(QventureError, match=message):
        build(toml, **options)
