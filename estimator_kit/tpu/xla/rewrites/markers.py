"""Marks work that TensorFlow cannot lower with a custom call, which JAX then fills in."""

from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.computation import MARKER_TARGET, Marker
from estimator_kit.tpu.xla.step import Step, arrays

OP = "XlaCustomCallV2"


def note(
    step: Step,
    kind: str,
    settings: Any,
    takes: Sequence[tf.TensorSpec],
    gives: Sequence[tf.TensorSpec],
) -> int:
    """Adds a marker with these inputs and outputs to the step's list, and returns its number."""
    step.markers.append(Marker(kind, settings, arrays(takes), arrays(gives)))
    return len(step.markers) - 1


def node(step: Step, number: int, name: str, inputs: Iterable[str]) -> nd.Node:
    """Returns the custom call that stands for the step's marker of that number."""
    marker = step.markers[number]
    made = nd.node(
        OP,
        name,
        inputs,
        call_target_name=MARKER_TARGET,
        backend_config=str(number),
        has_side_effect=marker.kind == "host",
        operand_dtypes=[tf.as_dtype(each.dtype) for each in marker.takes],
        result_dtypes=[tf.as_dtype(each.dtype) for each in marker.gives],
        result_shapes=[tf.TensorShape(each.shape) for each in marker.gives],
    )
    made.attr[nd.SHAPES_ATTR].CopyFrom(made.attr["result_shapes"])
    return made
