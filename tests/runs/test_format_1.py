"""`format-1.zip` is a run as that format stored it. Never rewrite it: users hold runs like it."""

import shutil
from pathlib import Path

import pytest

import qventure
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics

RUN = Path("run")
OBSERVATION = [0.01, -0.2, 0.03, 0.4]
Q_VALUES = [0.23345456, 0.14372149]  # as the version that stored it gave them


@pytest.fixture(autouse=True)
def stored_run(scratch_directory):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), RUN)


def test_its_agents_open_and_predict_as_they_did():
    steps = [qventure.load(RUN, name).steps for name in ("chosen", "latest", 240, 320)]
    assert steps == [320, 320, 240, 320]
    assert qventure.load(RUN).q_values(OBSERVATION) == pytest.approx(Q_VALUES, rel=1e-4)


def test_it_resumes_with_its_counters_and_metrics():
    before = read_metrics(RunFolder.open(RUN), "progress")
    assert qventure.resume(RUN, steps=400).steps == 400
    after = read_metrics(RunFolder.open(RUN), "progress")
    assert after[: len(before)] == before
    assert after[len(before)]["updates"] == before[-1]["updates"] == 18
