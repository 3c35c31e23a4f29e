"""Gives shapes, operations and seeds their old behaviour."""

import numbers
import sys
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import resource_variable_ops

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.old_answers.namespace import Function, restores
from estimator_kit.compat.legacy.releases import history
from estimator_kit.compat.patches import Patch, Scope

_SIZE = Patch(
    "python.framework.tensor_shape:Dimension.__init__",
    Scope.TF1,
    "A size could be a whole float, such as `8 / 2`, or text",
)
_TRUTH = history.patch(
    "2.5",
    "python.framework.tensor_shape:Dimension.__bool__",
    "and in 1.15, even an unknown size was true",
)
_EQUALITY = history.patch(
    "2.9",
    "python.framework.tensor_shape:TensorShape.__eq__",
    "and in 1.15, an unknown size was equal to no other",
)
_OPERATION = Patch(
    "python.framework.ops:Operation.__new__",
    Scope.LEGACY,
    "It took a NodeDef and a graph, as `graph_editor` and `copy_graph` still give it",
)
_VARIABLE = Patch(
    "tensorflow:compat.v1.Variable", Scope.TF1, "A resource variable was an instance of it"
)
_SEED = Patch(
    "python.framework.random_seed:_graph_to_seed_dict",
    Scope.TF1,
    "In a seeded graph, an op's own seed was the number of ops before it",
)
_CACHED_SHAPE = Patch(
    "python.framework.ops:SymbolicTensor._shape_val",
    Scope.TF1,
    "Was a plain attribute, which scripts set through `__dict__` to free a graph's batch size",
)


@restores(
    "test.is_built_with_cuda", "it was false for the CPU's build, so scripts take it for a GPU"
)
def _is_built_with_cuda(today: Function) -> bool:
    return today() and bool(tf.config.list_physical_devices("GPU"))


def restore() -> None:
    """Applies the patches that releases of 2.x need too."""
    _OPERATION.set(staticmethod(_taking_a_node(tf.Operation.__new__)))
    if history.is_before("2.5"):
        _TRUTH.set(lambda size: _is_asked_by_old_code() or bool(size.value))
    if history.is_before("2.9"):
        with _EQUALITY.applying() as (shape,):
            shape.__eq__ = _equality_for_old_code(shape.__eq__)


def restore_for_tensorflow_1() -> None:
    """Applies the others."""
    with _SIZE.applying() as (size,):
        size.__init__ = _taking_any_whole_number(size.__init__)
    with _VARIABLE.applying() as (v1,):
        v1.Variable.register(resource_variable_ops.BaseResourceVariable)
    _SEED.set(_OpCounts())
    _CACHED_SHAPE.set(None)


def _taking_any_whole_number(today: Function) -> Function:
    def initialize(size: Any, value: Any) -> None:
        try:
            today(size, value)
        except TypeError:
            is_a_number = isinstance(value, numbers.Real)
            if not (isinstance(value, str | bytes) or (is_a_number and float(value).is_integer())):
                raise
            today(size, int(value))

    return initialize


def _is_asked_by_old_code() -> bool:
    """Returns whether the caller's caller is legacy code. TensorFlow counts on today's answers."""
    return not redirect.is_modern(sys._getframe(2).f_globals)


def _equality_for_old_code(today: Function) -> Function:
    def is_equal(shape: Any, other: Any) -> Any:
        answer = today(shape, other)
        if answer is True and shape.rank and not shape.is_fully_defined():
            return shape is other or not _is_asked_by_old_code()
        return answer

    return is_equal


def _taking_a_node(today: Function) -> Function:
    node_type = tf.compat.v1.NodeDef

    def make(cls: Any, node_def: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node_def, node_type):
            return cls.from_node_def(node_def, *args, **kwargs)
        return today(cls, node_def, *args, **kwargs)

    return make


class _OpCounts:
    """Stands in for the table in which TensorFlow counts each graph's random ops."""

    def setdefault(self, graph: Any, _: int) -> int:
        return self[graph]

    def __getitem__(self, graph: Any) -> int:
        return graph.version

    def __setitem__(self, graph: Any, count: int) -> None:
        pass
