"""The training loop of TD-Gammon, in which a step is a game."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from qventure.classics.backgammon import empty_plays
from qventure.classics.matches import YARDSTICK, play_games
from qventure.classics.td_gammon import SPACES, Weights, play_itself
from qventure.envs.scores import Episode
from qventure.learn.config import Config
from qventure.learn.learner import Figures
from qventure.learn.loop import Tick, learning_rate_at
from qventure.learn.networks import QNetwork, new_network
from qventure.runs.checkpoint import State
from qventure.seeding import Stream, generator

GAMES_A_TICK = 500
MEASURING_GAMES = 20


class SelfPlay:
    def __init__(self, config: Config) -> None:
        self.config, self.steps = config, 0
        self.policy: QNetwork = new_network(config, SPACES)
        self._weights = Weights.shared_with(self.policy)
        self._updates, self._loss = 0, 0.0

    def play(self) -> Iterator[Tick]:
        """Each tick has one episode: the share of a few games won against an opponent."""
        config, weights = self.config, self._weights
        traces, room = weights.blank(), empty_plays()
        while self.steps < config.steps:
            rng = generator(config.seed, Stream.TRAINING_ENVS, self.steps)
            rate, count = learning_rate_at(self.steps, config), config.steps - self.steps
            games = [
                play_itself(weights, traces, room, rng, rate, config.trace_decay)
                for _ in range(min(count, GAMES_A_TICK))
            ]
            turns, squares = map(sum, zip(*games, strict=True))
            self.steps += len(games)
            self._updates, self._loss = self._updates + turns - len(games), squares / turns
            match = list(play_games(weights, YARDSTICK, MEASURING_GAMES, rng))
            won, length = fmean(game.score for game in match), sum(game.length for game in match)
            yield Tick(self.steps, [Episode(0, won, length, truncated=False)], 0.0, rate)

    def figures(self) -> Figures:
        return Figures(self._updates, self._loss, None)

    def states(self) -> dict[str, State]:
        loop = {"steps": self.steps, "updates": self._updates}
        return {"loop": loop, "weights": self._weights._asdict()}

    def restore(self, states: Mapping[str, State]) -> None:
        """`states` are this trainer's own, with the weights filled in place."""
        self.steps, self._updates = states["loop"]["steps"], states["loop"]["updates"]
