"""What `compare` makes of an evaluation's metrics."""

import numpy as np

from estimator_kit.compat.compare.calls import evaluation


def test_a_nested_metric_is_compared_part_by_part():
    state = (np.int64(7), [np.zeros((1, 5)), np.ones((1, 8))])
    found = evaluation._comparable({"loss": 0.5, "state": state})  # noqa: SLF001
    shapes = {name: np.shape(value) for name, value in found.items()}
    assert shapes == {"loss": (), "state/0": (), "state/1": (1, 5), "state/2": (1, 8)}
