import json

import numpy as np
import pytest
import torch

import qventure
from qventure import QventureError
from qventure.classics.backgammon import START, empty_plays, has_won, legal_plays, roll_dice, turned
from qventure.classics.td_gammon import INPUTS, SPACES, Weights, encode, play_itself, win_chances
from qventure.cli.main import main
from qventure.learn.networks import new_network
from qventure.learn.presets import build_config
from qventure.runs.folder import RunFolder


def small_network():
    return new_network(
        build_config("", "vectors", {"preset": "td-gammon", "hidden_units": 4}), SPACES
    )


def inputs_of(board):
    encode(board, inputs := np.empty(INPUTS, np.float32))
    return inputs


def chance_by_torch(network, board):
    return network([torch.tensor(inputs_of(board))[None]]).sigmoid().squeeze()


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    out = tmp_path_factory.mktemp("backgammon")
    return qventure.train("backgammon", steps=3000, hidden_units=20, eval_episodes=200, out=out)


def test_the_encoding_is_tesauros():
    board = START.copy()
    board[[25 + 5, 25 + 12, 25 + 24]] = 5, 1, 1  # three of the mover's are off
    mover = inputs_of(board)[98:]
    assert mover[4 * 5 : 4 * 8].tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 0]
    assert mover[4 * 12 : 4 * 13].tolist() == [1, 0, 0, 0]
    assert mover[-2:] == pytest.approx([1 / 2, 3 / 15])


def test_a_game_changes_the_weights_by_the_reports_formula():
    """w += alpha (Y[t+1] - Y[t]) sum over k of lambda**(t-k) grad Y[k], with the reward last."""
    alpha, decay, room = 0.3, 0.7, empty_plays()
    learned = Weights.shared_with(network := small_network())
    turns, _ = play_itself(learned, learned.blank(), room, np.random.default_rng(1), alpha, decay)

    by_hand, rng, boards, gradients = small_network(), np.random.default_rng(1), [], []
    weights = list(by_hand.parameters())

    def first_players_chance(turn):
        chance = torch.ones(()) if has_won(boards[turn]) else chance_by_torch(by_hand, boards[turn])
        return 1 - chance if turn % 2 else chance

    while not (boards and has_won(boards[-1])):
        roll = roll_dice.py_func(rng, not boards)
        plays = legal_plays(turned(boards[-1]) if boards else START, *roll, room)
        boards.append(plays[win_chances(Weights.shared_with(by_hand), plays).argmax()].copy())
        if (t := len(boards) - 2) >= 0:
            gradients.append(torch.autograd.grad(first_players_chance(t), weights))
            error = (first_players_chance(t + 1) - first_players_chance(t)).item()
            for index, weight in enumerate(weights):
                trace = sum(decay ** (t - k) * gradients[k][index] for k in range(t + 1))
                weight.data += alpha * error * trace

    assert turns == len(boards)
    for found, expected, first in zip(
        network.parameters(), weights, small_network().parameters(), strict=True
    ):
        assert (expected - first).abs().max() > 1e-4
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)


def test_self_play_learns_to_beat_a_random_player_and_at_times_pubeval(agent):
    assert qventure.evaluate(agent.run, 100, opponent="random").mean > 0.95
    assert 0.1 < agent.evaluation.mean < 0.5
    assert "against pubeval" in agent.evaluation.protocol
    assert qventure.evaluate(agent, 200).scores == agent.evaluation.scores


def test_plays_are_ranked_by_the_stored_network(agent, capsys):
    plays = qventure.rank(agent.run, (3, 1))
    assert len(plays) == 16
    boards = legal_plays(START, 3, 1, empty_plays())
    chances = [chance_by_torch(qventure.load(agent.run).network, row).item() for row in boards]
    assert [play.win_chance for play in plays] == pytest.approx(sorted(chances)[::-1], abs=1e-5)
    assert {play.moves: play.position for play in plays}["8/5 6/5"] == "sGfwATDgc/ABMA"
    main(["rank", str(agent.run), "--roll", "1", "3", "--position", "4HPwATDgc/ABMA", "--json"])
    assert json.loads(capsys.readouterr().out)["plays"] == [play._asdict() for play in plays]


def test_a_resumed_run_is_the_unbroken_one():
    options = {"hidden_units": 4, "decay_fraction": 0, "eval_episodes": 0}
    whole = qventure.train("backgammon", steps=520, **options)
    resumed = qventure.resume(qventure.train("backgammon", steps=500, **options).run, steps=520)
    hashes = {RunFolder.open(each.run).load_agent("chosen").hash() for each in (whole, resumed)}
    assert len(hashes) == 1


def test_a_report_takes_backgammon_runs(agent):
    assert "td-gammon" in str(qventure.report(agent.run, out="report.html").as_dict())


def test_another_preset_plays_the_atari_cartridge():
    agent = qventure.train("backgammon", preset="fast", steps=4, envs=1, eval_episodes=0)
    assert agent.task(None, None).kind == qventure.load(agent.run).task(None, None).kind == "atari"


def test_mistakes_are_named(agent, cartpole):
    for mistake, message in [
        (lambda: qventure.watch(agent), "only be evaluated"),
        (lambda: qventure.export(agent), "only be evaluated"),
        (lambda: qventure.rank(agent, (0, 7)), "two dice"),
        (lambda: qventure.rank(cartpole, (3, 1)), "not a run of"),
        (lambda: qventure.evaluate(agent, opponent="pubevel"), "pubeval"),
        (lambda: qventure.evaluate(cartpole, opponent="random"), "Only a backgammon"),
        (lambda: qventure.train("pong", preset="td-gammon"), "learns only backgammon"),
        (lambda: qventure.train("backgammon", n_step=3), "n_step has no effect"),
    ]:
        with pytest.raises(QventureError, match=message):
            mistake()
