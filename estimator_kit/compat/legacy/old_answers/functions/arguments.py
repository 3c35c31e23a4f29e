"""Gives the arguments of TensorFlow's functions their old places and keywords."""

from typing import Any

from estimator_kit.compat.legacy.old_answers.namespace import restores
from estimator_kit.compat.legacy.old_answers.signatures import OldArguments


def _change(names: str, before: str, **differences: Any) -> None:
    old = OldArguments(**differences)
    restores(names, old.reason, before)(old)


_change(
    "scatter_nd,tensor_scatter_nd_add,tensor_scatter_nd_sub", "2.16", without="bad_indices_policy"
)
_change("tensor_scatter_nd_max,tensor_scatter_nd_min", "2.16", without="bad_indices_policy")
_change("matmul", "2.16", without="grad_a grad_b")
_change("matmul", "2.6", without="output_type")
_change("math.top_k", "2.13", without="index_type")
_change("numpy_function", "2.8", without="stateful")
_change("image.adjust_jpeg_quality", "2.16", without="dct_method")
_change(
    "config.set_logical_device_configuration",
    "2.0",
    keywords={"virtual_devices": "logical_devices"},
)
_change("random.create_rng_state", "2.0", keywords={"algorithm": "alg"})
_change(
    "function",
    "2.0",
    after="autograph experimental_autograph_options experimental_relax_shapes experimental_compile",
)
