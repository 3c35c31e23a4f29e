"""Finds summaries and hooks that would fetch a tensor from inside the TPU's loop."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.checking.building import Build
from estimator_kit.checking.report import Finding
from estimator_kit.compat.check import source_lines
from estimator_kit.tpu.program import CLUSTER_ATTR

_v1 = tf.compat.v1

_DEPTH = 3


def find(build: Build) -> Iterator[Finding]:
    """Yields a finding for each such summary, and one for each such hook."""
    graph = build.graph
    for summary in graph.get_collection(_v1.GraphKeys.SUMMARIES):
        if _is_in_the_loop(summary, graph):
            yield Finding(
                "summary",
                "A v1 summary is made inside the TPU's loop, where the host cannot fetch it.",
                "Send the value through a host_call, or give model_fns.make_spec `scalars`.",
                source_lines.origin_of_op(summary.op),
            )
    for hook in build.hooks:
        held = list(_held_by(hook, _DEPTH))
        if isinstance(hook, _v1.train.LoggingTensorHook):
            held += _named_in(hook, graph)
        inside = [x for x in held if isinstance(x, str) or _is_in_the_loop(x, graph)]
        if inside:
            first = inside[0]
            origin = None
            if not isinstance(first, str):
                origin = source_lines.origin_of_op(getattr(first, "op", first))
            yield Finding(
                "hook",
                f"{type(hook).__name__} asks for {getattr(first, 'name', first)}, which is inside "
                "the TPU's loop. Hooks run between loops, and see only variables.",
                "Send the value through a host_call, or give model_fns.make_spec `scalars`.",
                origin or build.workload.model_fn_origin,
            )


def _is_in_the_loop(element: Any, graph: tf.Graph) -> bool:
    op = getattr(element, "op", element)
    return op.graph is not graph or CLUSTER_ATTR in op.node_def.attr


def _held_by(value: Any, depth: int) -> Iterator[Any]:
    """Yields the tensors and ops among a hook's attributes, down to `depth` levels.

    Calling the hook would tell more, but it might write a file.
    """
    if isinstance(value, tf.Variable | tf.Graph | _v1.train.Scaffold | _v1.train.Saver):
        return
    if isinstance(value, tf.Operation) or tf.is_symbolic_tensor(value):
        yield value
    elif depth:
        for part in _parts(value):
            yield from _held_by(part, depth - 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | set):
        return list(value)
    if not isinstance(value, _v1.train.SessionRunHook):
        return []
    # A hook class that is defined inside the model_fn has the tensors in a closure.
    method = getattr(value.before_run, "__func__", None)
    closure = inspect.getclosurevars(method).nonlocals if inspect.isfunction(method) else {}
    return [*vars(value).values(), *closure.values()]


def _named_in(hook: Any, graph: tf.Graph) -> Iterator[Any]:
    """Yields the tensors that a LoggingTensorHook was given by name.

    Where the host's graph lacks one, as under control flow v2, it yields the name itself.
    """
    tensors = vars(hook).get("_tensors", {})
    for name in (each for each in tensors.values() if isinstance(each, str)):
        try:
            yield graph.as_graph_element(name)
        except (KeyError, ValueError):
            yield name
