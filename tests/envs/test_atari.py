"""Each test guards against one way in which ALE's vector environment misleads."""

from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

from qventure.envs.atari import AtariTask
from qventure.envs.names import atari_games
from qventure.envs.scores import Scorekeeper
from qventure.learn.evaluation import IDLE_STEPS, play
from qventure.seeding import Stream, draw_seeds

NOOP, FIRE = 0, 1


def start(game, seeds=(1,), **protocol):
    return AtariTask(game, **protocol).open(np.array(seeds), frame_size=42, threads=1)


def steps(envs, action=None):
    """Each step beside the observations that it began from. Actions are random if not given."""
    rng = np.random.default_rng(0)
    (observations,) = envs.reset().parts
    while True:
        actions = rng.integers(envs.spaces.actions, size=len(observations))
        envs.send(actions if action is None else np.full_like(actions, action))
        step = envs.receive()
        step = step._replace(
            observations=step.observations.parts[0], successors=step.successors.parts[0]
        )
        yield observations, step
        observations = step.observations


def first_game(envs, action=None):
    game = []
    for before, step in steps(envs, action):
        game.append((before, step))
        if step.finished[0]:
            break
    return game


def test_scores_are_raw_and_whole():
    game = [step for _, step in first_game(start("space_invaders"))]
    scorekeeper = Scorekeeper(1)
    (episode,) = [episode for step in game for episode in scorekeeper.record(step)]
    rewards = [step.rewards[0] for step in game if step.rewards[0]]
    assert set(rewards) <= {5, 10, 15, 20, 25, 30, 200}  # the game's own prices
    assert episode.score == sum(rewards) > len(rewards)
    assert episode.length == len(game)


def test_a_lost_life_is_flagged_and_the_game_goes_on():
    game = first_game(start("breakout"), FIRE)
    losses = [(before, step) for before, step in game if step.life_lost[0]]
    assert len(losses) == 4  # the fifth ends the game
    for before, step in losses:
        assert not step.finished[0]
        assert np.array_equal(step.observations[0, :-1], before[0, 1:])
    assert game[-1][1].terminated[0]


def test_the_next_games_lives_are_not_taken_for_a_loss():
    played = list(islice(steps(start("breakout"), FIRE), 400))
    events = "".join("E" * int(s.finished[0]) + "L" * int(s.life_lost[0]) for _, s in played)
    assert events.startswith("LLLLELLLLE")


def test_successors_belong_to_the_game_that_ended():
    for before, step in steps(start("breakout", seeds=(1, 2, 3))):
        assert np.array_equal(step.successors[:, :-1], before[:, 1:])
        if step.finished.any():
            break
    going_on = ~step.finished
    assert going_on.any()
    assert np.array_equal(step.successors[going_on], step.observations[going_on])


def test_a_new_stack_is_three_blank_frames_and_the_first():
    game = first_game(start("pong", max_frames=40))
    for stack in (game[0][0][0], game[-1][1].observations[0]):
        assert [bool(frame.any()) for frame in stack] == [False, False, False, True]


def test_a_step_is_four_frames_and_the_frame_cap_truncates():
    for sticky in (False, True):
        game = first_game(start("pong", max_frames=40, sticky=sticky))
        assert len(game) == 10
        assert (game[-1][1].truncated[0], game[-1][1].terminated[0]) == (True, False)


def test_neighbouring_runs_and_evaluation_share_no_games():
    streams = (Stream.TRAINING_ENVS, Stream.EVALUATION_ENVS)
    seeds = np.concatenate([draw_seeds(run, kind, 16) for run in range(20) for kind in streams])
    assert len(set(seeds)) == len(seeds)
    assert 0 <= seeds.min() <= seeds.max() < 2**31


def test_each_environment_follows_its_own_seed():
    def view(seeds):
        return next(islice(steps(start("pong", seeds), NOOP), 20, None))[0]

    ordered, swapped = view((5, 2**31 - 1)), view((2**31 - 1, 5))
    assert np.array_equal(ordered, swapped[::-1])
    assert not np.array_equal(ordered, swapped)


@pytest.mark.parametrize("action", [-1, 6])
def test_an_action_out_of_range_is_refused_instead_of_hanging(action):
    envs = start("pong")
    envs.reset()
    with pytest.raises(ValueError, match="from 0 to 5"):
        envs.send(np.array([action]))


def test_a_player_that_never_fires_still_finishes_breakout():
    playing = play(start("breakout"), lambda _: np.array([NOOP]), seed=0)
    actions = []
    for (action,), step in playing:
        actions.append(action)
        if step.finished[0]:
            break
    assert step.terminated[0]
    assert len(actions) < 5000
    assert not any(actions[:IDLE_STEPS])


@pytest.mark.parametrize("sticky", [False, True])
def test_actions_stick_only_when_asked(sticky):
    # Equal no-op counts start the same game, so any later difference comes from stickiness.
    emulator = AtariTask("pong", sticky=sticky).emulator(2, (84, 84))
    _, info = emulator.reset(seed=np.array([0, 3]))
    assert info["episode_frame_number"][0] == info["episode_frame_number"][1]
    same = [
        np.array_equal(*emulator.step(np.full(2, 2 + turn % 2))[0]) for turn in islice(count(), 100)
    ]
    assert all(same) != sticky


@pytest.mark.parametrize("sticky", [False, True])
def test_the_film_shows_the_game_that_the_agent_plays(sticky):
    filmed = AtariTask("breakout", sticky=sticky).film(7, frame_size=160)
    assert filmed.action_names == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    for _, step in steps(filmed):
        if step.finished[0]:
            break
        assert [picture.shape for picture in filmed.pictures] == [(210, 160, 3)] * 2
        grey = Image.fromarray(filmed.pictures[-1]).convert("L")
        shrunk = np.asarray(grey.resize((160, 160), Image.Resampling.BOX), int)
        paddle_row = 145
        assert np.array_equal(shrunk[paddle_row] > 0, step.observations[0, -1, paddle_row] > 0)
    last = filmed.pictures[-1]
    assert (last[..., 0] != last[..., 2]).any()


def test_every_single_player_game_is_offered():
    games = atari_games()
    assert len(games) >= 104
    assert {"pong", "ms_pacman", "tetris"} <= set(games)
    assert "combat" not in games
