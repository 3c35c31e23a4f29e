"""Makes JAX code in a step use its branch for the devices that will run it.

jax2tf gives an `XlaCallModule` one branch for each name in its attribute `platforms`. TensorFlow
lowers every step as if for a CPU, and so takes the branch named "CPU", which may call LAPACK.
"""

import copy
from typing import Any

_BRANCH_NAMES = {"cpu": b"CPU", "gpu": b"CUDA", "tpu": b"TPU"}


def for_platform(function: Any, platform: str) -> Any:
    """Returns a FunctionDef in which the platform's branches have swapped names with the CPU's.

    The given function stays as it is, as the host may call it too.
    """
    if not any(node.op == "XlaCallModule" for node in function.node_def):
        return function
    wanted, taken = _BRANCH_NAMES[platform], _BRANCH_NAMES["cpu"]
    swapped = {wanted: taken, taken: wanted}
    function = copy.deepcopy(function)
    for node in function.node_def:
        if node.op == "XlaCallModule" and wanted in node.attr["platforms"].list.s:
            names = node.attr["platforms"].list.s
            names[:] = [swapped.get(name, name) for name in names]
    return function
