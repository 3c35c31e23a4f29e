"""Keeps out of every graph what today's variables add, and the named release's servers refuse."""

from typing import Any

from estimator_kit.compat.legacy.releases import history


@history.before(
    "2.10",
    "python.ops.resource_variable_ops:BaseResourceVariable.read_value_no_copy",
    "a saver had no op `DisableCopyOnRead`",
)
def _read_with_a_copy(_: Any, variable: Any) -> Any:
    return variable.read_value()


@history.before(
    "2.14",
    "python.ops.gen_resource_variable_ops:var_handle_op",
    "a variable's op had no attribute `debug_name`",
)
def _without_a_debug_name(make: Any, *args: Any, debug_name: Any = "", **kwargs: Any) -> Any:
    return make(*args, **kwargs)
