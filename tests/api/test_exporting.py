from itertools import islice

import numpy as np
import onnxruntime
import pytest

import qventure
from qventure import QventureError
from qventure.learn.evaluation import play


def real_observations(agent):
    envs = agent.trained_on.open(np.arange(4), frame_size=agent.spaces.frame_size, threads=1)
    rng = np.random.default_rng(0)
    played = play(envs, lambda seen: (rng.random(seen.masks.shape) + seen.masks).argmax(1), 0)
    parts, masks = zip(*(step.observations for _, step in islice(played, 250)), strict=True)
    return [np.concatenate(part) for part in zip(*parts, strict=True)], np.concatenate(masks)


def test_pong_in_onnxruntime(pong):
    (frames,), _ = real_observations(pong)
    path = qventure.export(pong, "models/pong.onnx")
    actions, values = onnxruntime.InferenceSession(path).run(None, {"observation": frames})
    assert len(actions) == 1000
    assert np.array_equal(actions, pong.act(frames))
    assert values == pytest.approx(pong.q_values(frames), abs=1e-4)
    assert b"site-packages" not in path.read_bytes()


def test_a_masked_dict_environment_in_onnxruntime(parcel):
    (ask, camera, *rest), masks = real_observations(parcel)
    masks[::2] = [False, True, True, False]
    inputs = {"observation.ask": ask, "observation.camera": camera, "action_mask": masks}
    inputs |= {f"observation.rest.{index}": part for index, part in enumerate(rest)}
    session = onnxruntime.InferenceSession(qventure.export(parcel, "parcel.onnx"))
    actions, _ = session.run(None, inputs)
    assert np.array_equal(actions, parcel.act({"ask": ask, "camera": camera, "rest": rest}, masks))
    assert set(actions[::2]) == {3, 4}
    assert session.run(None, {name: rows[:1] for name, rows in inputs.items()})[0] == actions[:1]


def test_another_suffix_is_refused(cartpole):
    with pytest.raises(QventureError, match=r"ends in \.onnx"):
        qventure.export(cartpole, cartpole.run / "run.json")
