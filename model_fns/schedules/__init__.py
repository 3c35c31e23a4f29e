"""Learning rates as functions of the global step."""

from model_fns.schedules.curves import (
    constant,
    cosine,
    exponential,
    inverse_sqrt,
    piecewise,
    polynomial,
    with_warmup,
)
from model_fns.schedules.plateau import reduce_on_plateau

__all__ = [
    "constant",
    "cosine",
    "exponential",
    "inverse_sqrt",
    "piecewise",
    "polynomial",
    "reduce_on_plateau",
    "with_warmup",
]
