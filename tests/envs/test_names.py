import gymnasium
import pytest

from qventure import QventureError
from qventure.envs.atari import AtariTask
from qventure.envs.names import atari_games, find_task
from toys import Lock


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("pong", AtariTask("pong")),
        ("Pong", AtariTask("pong")),
        ("PongNoFrameskip-v4", AtariTask("pong")),
        ("ale_py:PongNoFrameskip-v4", AtariTask("pong")),
        ("ALE/Pong-v5", AtariTask("pong", sticky=True)),
        ("PongNoFrameskip-v0", AtariTask("pong", sticky=True)),
        ("SpaceInvaders", AtariTask("space_invaders")),
        ("space-invaders", AtariTask("space_invaders")),
    ],
)
def test_atari_names(name, task):
    assert find_task(name) == task


def test_a_stored_name_finds_the_same_game_and_protocol():
    for game in atari_games():
        for task in (AtariTask(game), AtariTask(game, sticky=True)):
            assert find_task(task.name) == task


def test_an_id_without_a_version_is_pinned_to_the_newest():
    assert find_task("CartPole").protocol.startswith("CartPole-v1: ")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("pnog", "Did you mean 'pong'"),
        ("cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("ALE/Pnog-v5", "Did you mean 'ALE/Pong-v5'"),
        ("qqqq", "such as pong"),
        ("Pong-v4", "random number of frames"),
        ("no_such_module:Thing-v0", "No module named 'no_such_module'"),
        ("", "Cannot find"),
        ("Pendulum-v1", "actions are Box, and value-based agents need Discrete"),
        (lambda: gymnasium.make_vec("CartPole-v1"), "not one gymnasium.Env"),
        (Lock(), "a function that makes one"),
    ],
)
def test_a_wrong_name_gets_a_hint(env, message):
    with pytest.raises(QventureError, match=message):
        find_task(env)
