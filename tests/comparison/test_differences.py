"""The size of a difference, and the verdict on a part that fails."""

import math

import numpy as np
import pytest

from estimator_kit.comparison.differences import Comparison, difference
from estimator_kit.comparison.sides import Side


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([0.5, 200.0], [0.25, 220.0], 0.25),
        ([math.nan, math.inf, 1], [math.nan, math.inf, 1], 0),
        ([1.0], [math.nan], math.inf),
        ([math.inf], [1.0], math.inf),
        ([2**60], [2**60 + 1], 1),
        ([1.0], [[1.0]], math.inf),
        (np.array([b"a"], object), np.array([b"b"], object), math.inf),
    ],
)
def test_difference(old, new, expected):
    assert difference(old, new) == expected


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
