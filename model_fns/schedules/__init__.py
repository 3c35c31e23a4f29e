"""Learning rates as functions of the global step.

In reading order:

- `base` has the type that all of these functions return.
- `curves` has the schedules that depend on the step alone, and the warm-up.
- `plateau` lowers any of them when evaluations stop improving.
"""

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
