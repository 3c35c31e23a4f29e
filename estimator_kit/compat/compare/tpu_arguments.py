"""Records a TPUEstimator's arguments, so that `check` and `compare` can make it again.

It lives here because the old interpreter of `compare` can import nothing from `compat.check`.
"""

from __future__ import annotations

from typing import Any, Callable

from .patching import by_name

BATCH_SIZES = {
    "train": "train_batch_size",
    "eval": "eval_batch_size",
    "infer": "predict_batch_size",
}
"""Each of Estimator's modes, and the argument that holds its batch size."""


def construct_and_record(
    construct: Callable[..., None], estimator: Any, *args: Any, **kwargs: Any
) -> None:
    """Wraps `TPUEstimator.__init__`: calls it, and keeps its arguments on the estimator."""
    construct(estimator, *args, **kwargs)
    _self, *arguments = by_name(construct, (estimator, *args), kwargs).items()
    estimator._tpu_arguments = dict(arguments)


def are_recorded(estimator: Any) -> bool:
    """Returns whether this is a TPUEstimator that was made through `construct_and_record`."""
    return hasattr(estimator, "_tpu_arguments")


def recorded(estimator: Any) -> dict[str, Any]:
    """Returns a TPUEstimator's arguments by name, with the defaults of those left out."""
    return estimator._tpu_arguments
