import pytest
from hypothesis import settings

import qventure
from toys import Parcel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cartpole(tmp_path_factory):
    """A briefly trained agent. Tests leave its folder as it is."""
    out = tmp_path_factory.mktemp("cartpole")
    return qventure.train("CartPole-v1", steps=3200, eval_episodes=5, out=out, seed=3)


@pytest.fixture(scope="session")
def parcel(tmp_path_factory):
    out = tmp_path_factory.mktemp("parcel")
    return qventure.train(Parcel, steps=16_000, eval_episodes=300, threads=1, out=out)


@pytest.fixture(scope="session")
def pong(tmp_path_factory):
    out = tmp_path_factory.mktemp("pong")
    return qventure.train("pong", steps=200, envs=2, eval_episodes=0, out=out)
