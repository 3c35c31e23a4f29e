"""Names the function that replaces each op, and puts it where Python code looks for the op."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import gen_boosted_trees_ops

from estimator_kit.compat import graphs
from estimator_kit.compat.boosted_trees import (
    ensembles,
    growing,
    paths,
    prediction,
    quantiles,
    splits,
    store,
)
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival import namespaces

HANDLES = ("BoostedTreesEnsembleResourceHandleOp", "BoostedTreesQuantileStreamResourceHandleOp")
"""The ops that name a resource. Each becomes a `store`."""
KERNELS: dict[str, Callable[..., Any]] = {
    name.title().replace("_", ""): function
    for module in (ensembles, growing, paths, prediction, quantiles, splits)
    for name, function in vars(module).items()
    if name.startswith(("boosted_trees_", "is_boosted_trees_"))
}
"""The function for each other op. It takes the op's inputs and attributes by name."""

_FUNCTION_NAMES = {
    op_type: re.sub(r"(?<!^)(?=[A-Z])", "_", op_type).lower() for op_type in (*HANDLES, *KERNELS)
}
_OPS = Patch(
    f"python.ops.gen_boosted_trees_ops:{','.join(_FUNCTION_NAMES.values())}",
    Scope.LEGACY,
    "These ops have lost their kernels. Their functions, also in `tf.raw_ops`, build ours",
)


def replace_ops() -> None:
    """Has the Python function of each op, under all its names, call our kernel."""
    _OPS.wrap(_call)
    raw_ops = [namespace.raw_ops for namespace, _ in namespaces.all_of_tensorflow()]
    for op_type, name in _FUNCTION_NAMES.items():
        for module in (gen_boosted_trees_ops, *raw_ops):
            setattr(module, op_type, getattr(gen_boosted_trees_ops, name))
    # This module copies the functions as it loads, which it may have done already.
    if earlier := sys.modules.get("tensorflow.python.ops.boosted_trees_ops"):
        importlib.reload(earlier)


def build(op_type: str, arguments: Mapping[str, Any]) -> Any:
    """Calls an op's kernel with those of the inputs and attributes that it takes."""
    kernel = KERNELS[op_type]
    return kernel(**{name: arguments[name] for name in inspect.signature(kernel).parameters})


def _call(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Takes the arguments and gives the results as the op's generated function does."""
    op_type = original.__name__.title().replace("_", "")
    call = inspect.signature(original).bind(*args, **kwargs)
    call.apply_defaults()
    arguments = call.arguments
    name = arguments.pop("name") or op_type
    if op_type in HANDLES:
        return store.handle(name=name, **arguments)
    with tf.compat.v1.name_scope(name):
        for each in graphs.op_def(op_type).input_arg:
            given = arguments[each.name]
            if each.number_attr:
                arguments[each.name] = [tf.convert_to_tensor(x, each.type) for x in given]
            else:
                arguments[each.name] = tf.convert_to_tensor(given, each.type)
        results = build(op_type, arguments)
    named_tuple = getattr(gen_boosted_trees_ops, f"_{op_type}Output", None)
    return named_tuple(*results) if named_tuple else results
