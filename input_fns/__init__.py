"""Builds input_fns that obey a TPU's rules."""

from estimator_kit.installation import install as _install

_install()

from estimator_kit.contract.keys import (  # noqa: E402
    LABEL_MASK_KEY,
    MASK_KEY,
    WEIGHT_KEY,
    split_mask,
)
from input_fns.builder import input_fn_builder  # noqa: E402
from input_fns.opening import open_source  # noqa: E402
from input_fns.shapes import set_static_shapes  # noqa: E402

__all__ = [
    "LABEL_MASK_KEY",
    "MASK_KEY",
    "WEIGHT_KEY",
    "input_fn_builder",
    "open_source",
    "set_static_shapes",
    "split_mask",
]
