"""Gives results the names by which programs fetch them, and frozen graphs know their outputs."""

import inspect
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores


def _names_its_result(function: str, default: str) -> None:
    @restores(function, f"its result had the given name, or else `{default}`")
    def call(today: Function, *args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly():
            return today(*args, **kwargs)
        given = inspect.signature(today).bind(*args, **kwargs)
        with tf.compat.v1.name_scope(given.arguments.get("name"), default) as scope:
            given.arguments["name"] = scope
            result = today(*given.args, **given.kwargs)
            if isinstance(result, tf.Tensor) and f"{result.op.name}/" != scope:
                return tf.identity(result, scope)
            return result


_names_its_result("linalg.triangular_solve", "MatrixTriangularSolve")
_names_its_result("math.accumulate_n", "AccumulateNV2")
_names_its_result("math.bessel_i0e", "BesselI0e")
_names_its_result("math.bessel_i1e", "BesselI1e")
_names_its_result("math.xdivy", "Xdivy")
_names_its_result("nn.max_pool_v2", "MaxPool")
_names_its_result("tensordot", "Tensordot")
