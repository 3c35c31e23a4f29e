"""Habits of other people's scripts, which `compare` once misjudged."""

import json
import os
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.comparison.differences import Comparison
from estimator_kit.comparison.sides import Side
from estimator_kit.compat.compare import batches, rounding
from tests.support import python

UNTIDY = pathlib.Path(__file__).parent / "programs" / "untidy.py"
FILES = ("checkpoint", "model.ckpt-1.data-00000-of-00001", "model.ckpt-1.index")


@pytest.mark.parametrize("slot", ["w/Adam", "w/adam_m", "training/Adam/w/m"])
@pytest.mark.parametrize(
    ("gradients", "expected"),
    [
        ([1, -1e-8], [("w", [False, True])]),
        pytest.param([1, 1e-8], [], id="another learning rate"),
        pytest.param([1, 1e-3], [], id="another gradient"),
    ],
)
def test_only_rounding_counts_as_noise(slot, gradients, expected):
    old = {"w": np.zeros(2), slot: np.array([1, 1e-8])}
    new = {"w": np.full(2, 0.01), slot: np.array(gradients)}
    assert [
        (name, list(mask)) for name, mask in rounding.find_noisy_weights(old, new, 1e-5)
    ] == expected


@pytest.mark.large
@pytest.mark.exhaustive
@pytest.mark.skipif("OLD_PYTHON" not in os.environ, reason="OLD_PYTHON names no interpreter")
@pytest.mark.parametrize("is_planted", [False, True])
def test_an_untidy_script_compares_and_deletes_nothing(tmp_path, is_planted):
    (model := tmp_path / "model").mkdir()
    for name in FILES:
        (model / name).write_text("old")
    flags = [f"--old-python={os.environ['OLD_PYTHON']}", "--json"]
    done = python(
        "-m", "estimator_kit.compare", *flags, UNTIDY, *["--plant"] * is_planted, cwd=tmp_path
    )
    assert done.returncode == is_planted, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["checkpoint"] is None
    assert bool(report["first_parting"]) == is_planted
    assert {x.name: x.read_text() for x in model.iterdir()} == dict.fromkeys(FILES, "old")


def test_a_faint_gradient_is_named():
    values = {"a": np.ones(1), "a/Adam": np.ones(1), "b": np.ones(1), "b/Adam": np.full(1, 1e-4)}
    assert [name for name in values if rounding.has_tiny_gradient(name, values)] == ["b"]


@pytest.mark.usefixtures("graph")
def test_features_in_a_tuple_do_not_pass_for_features_and_labels():
    made = tf.data.Dataset.from_tensors((([1], [2]), [3]))
    recorded = {"features/0": [1], "features/1": [2], "labels": [3]}
    features, _ = batches.replay(made, [recorded], with_labels=False, context=None).element_spec
    assert len(features) == 2


@pytest.mark.parametrize(
    ("tpu", "call", "verdict"),
    [
        ("virtual://8", "train", "not compared"),
        ("virtual://8", "infer", "differs"),
        (None, "train", "differs"),
    ],
)
def test_a_mode_that_the_script_does_not_use_may_fail_on_a_tpu(tmp_path, tpu, call, verdict):
    inputs = {call: {"tensors": {}, "count": 0, "chance": None}}
    outcome = {"call": call, "inputs": inputs, "draws": {}, "has_strategy": False}
    outcome |= {"done": ["infer"], "errors": {}, "stack": {"tpu": tpu}}
    failed = outcome | {"errors": {"infer": ["TypeError", "No."]}}
    found = Comparison(Side(tmp_path, outcome, ""), Side(tmp_path, failed, ""), 1e-5)
    assert found.checks[-1][:2] == ("Predictions", verdict)
