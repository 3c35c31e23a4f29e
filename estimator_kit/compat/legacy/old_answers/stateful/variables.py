"""Has `get_variable` call initializers and regularizers as 1.15 did."""

import functools
import inspect
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.old_answers.signatures import Function, OldArguments
from estimator_kit.compat.patches import Patch, Scope

_GET_VARIABLE = Patch(
    "python.ops.variable_scope:_VariableStore._get_single_variable",
    Scope.TF1,
    "A regularizer ran once and gave a real tensor, which a meta graph can keep. An initializer "
    "with `**kwargs` got `partition_info`",
)
_LOOKUP = Patch(
    "python.ops.lookup_ops:MutableHashTable.lookup", Scope.TF1, "Its second argument was `name`"
)
_UNIFORM = Patch(
    "python.ops.init_ops:RandomUniform.__init__", Scope.TF1, "Its `minval` of 0 served integers too"
)


def restore_for_tensorflow_1() -> None:
    """Patches `get_variable`, an initializer, and the table that `tf.contrib.lookup` has."""
    _GET_VARIABLE.wrap(_get_variable)
    _LOOKUP.wrap(_look_up)
    _UNIFORM.wrap(OldArguments(defaults={"minval": 0}))


def _get_variable(today: Function, store: Any, name: str, **options: Any) -> Any:
    regularizer = options.pop("regularizer", None)
    initializer = options.get("initializer")
    if _takes_any_keyword(initializer):
        options["initializer"] = _passing_partition_info(initializer)
    is_new = name not in store._vars
    variable = today(store, name, **options)
    if is_new and regularizer:
        _regularize(variable, name, regularizer)
    return variable


def _regularize(variable: Any, name: str, regularizer: Function) -> None:
    v1 = tf.compat.v1
    with v1.colocate_with(variable), v1.name_scope(f"{name}/Regularizer/"), tf.init_scope():
        loss = regularizer(variable)
    if loss is not None:
        v1.add_to_collection(v1.GraphKeys.REGULARIZATION_LOSSES, loss)


def _takes_any_keyword(initializer: Any) -> bool:
    """Returns whether an initializer of legacy code has `**kwargs`. Keras's refuse unknown ones."""
    if not callable(initializer) or inspect.isclass(initializer):
        return False
    function: Any = initializer.func if isinstance(initializer, functools.partial) else initializer
    if not inspect.isroutine(function):
        function = type(function).__call__
    if redirect.is_modern(getattr(function, "__globals__", {"__name__": "tensorflow"})):
        return False
    parameters = inspect.signature(initializer).parameters.values()
    return any(each.kind == each.VAR_KEYWORD for each in parameters)


def _passing_partition_info(initializer: Any) -> Function:
    """Returns the initializer with the signature by which TensorFlow now decides."""

    def initialize(shape: Any = None, dtype: Any = None, partition_info: Any = None) -> Any:
        if shape is None:
            return initializer()
        return initializer(shape, dtype=dtype, partition_info=partition_info)

    return initialize


def _look_up(today: Function, table: Any, keys: Any, name: str | None = None, **more: Any) -> Any:
    return today(table, keys, name=name, **more)
