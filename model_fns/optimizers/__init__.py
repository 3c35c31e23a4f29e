"""Optimizer factories. An optimizer belongs to one graph, and Estimator builds many.

In reading order:

- `factory` has the type that all of these functions return.
- `rules` has a factory for each update rule, such as Adam.
- `wrappers` adds weight decay, clipping, a moving average, freezing or microbatches to one.
"""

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
