"""Optimizer factories. An optimizer belongs to one graph, and Estimator builds many."""

from model_fns.optimizers.rules import (
    adafactor,
    adagrad,
    adam,
    adamw,
    from_keras,
    momentum,
    nadam,
    rmsprop,
    sgd,
)
from model_fns.optimizers.wrappers import (
    with_clipping,
    with_frozen,
    with_microbatches,
    with_moving_average,
    with_weight_decay,
)

__all__ = [
    "adafactor",
    "adagrad",
    "adam",
    "adamw",
    "from_keras",
    "momentum",
    "nadam",
    "rmsprop",
    "sgd",
    "with_clipping",
    "with_frozen",
    "with_microbatches",
    "with_moving_average",
    "with_weight_decay",
]
