"""Writes a step as FunctionDefs whose every node can be told from the name in an error."""

import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.check import source_lines
from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import library, partitions, program
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.step import OUTSIDE_COMPILATION, Specs, Step

_NUMBER = re.compile(r"__n(\d+)(?!\d)")
_FOR_THE_GRAPH = (
    source_lines.ATTR, source_lines.LOSS_ATTR, program.CLUSTER_ATTR, nd.SHAPES_ATTR, "_class",
    "_handle_dtypes", "_handle_shapes", "_pivot_for_cluster", "_tpu_input_identity",
    "_tpu_output_identity", OUTSIDE_COMPILATION,
)  # fmt: skip

# The runtime already knows the graph's own functions by their names.
_suffixes = (f"_lowered_{number}" for number in itertools.count())


class NodeOrigin(NamedTuple):
    """The node that an error names, and the function that it is in."""

    node: nd.Node
    function: str | None
    """None for a node of the step itself."""


class Functions:
    """The FunctionDefs of a step, in `definitions`: its own first, and then all that it calls.

    Each node's name gains a number, by which `named_in` finds the original again.
    """

    def __init__(self, step: Step, arguments: Specs, variables: Specs, outputs: Specs) -> None:
        self._library, self._suffix = step.library, next(_suffixes)
        self._sources: list[NodeOrigin] = []
        dtypes = {name: spec.dtype for name, spec in arguments.items()}
        main = self._define_step(step, dtypes | dict.fromkeys(variables, tf.resource), outputs)
        called = step.library.used_by(step.nodes.values())
        self.definitions = [main, *map(self._copy_pruned, called)]

    def named_in(self, message: str) -> NodeOrigin | None:
        """Returns the innermost node that an error of XLA's names."""
        for tagged in re.findall(r"\{\{node (\S+?)\}\}", message):
            if numbers := _NUMBER.findall(tagged):
                return self._sources[int(numbers[-1])]
        anywhere = _NUMBER.search(message)
        return self._sources[int(anywhere[1])] if anywhere else None

    def _define_step(self, step: Step, dtypes: Mapping[str, tf.DType], outputs: Specs) -> Any:
        results = [(tensor, spec.dtype) for tensor, spec in outputs.items()]
        function = step.library.define(
            f"step{self._suffix}", step.nodes, dtypes, results, step.effects
        )
        return self._numbered(function, step.nodes, None)

    def _copy_pruned(self, original: Any) -> Any:
        """Copies a function without what no result needs. XLA would run all stateful ops."""
        function = hlo.FunctionDef()
        function.CopyFrom(original)
        function.signature.name += self._suffix
        body = {node.name: node for node in original.node_def}
        needed = nd.ancestors(body, [*original.ret.values(), *original.control_ret.values()])
        del function.node_def[:]
        function.node_def.extend(node for name, node in body.items() if name in needed)
        return self._numbered(function, body, original.signature.name)

    def _numbered(self, function: Any, originals: Mapping[str, nd.Node], owner: str | None) -> Any:
        """Numbers a function's nodes, strips their graph attributes, and points calls at copies."""
        names = {}
        for node in function.node_def:
            names[node.name] = f"{node.name}__n{len(self._sources)}"
            self._sources.append(NodeOrigin(originals[node.name], owner))

        def renamed(reference: str) -> str:
            name = nd.producer(reference)
            return reference.replace(name, names.get(name, name), 1)

        for node in function.node_def:
            node.name, node.device = names[node.name], ""
            node.input[:] = list(map(renamed, node.input))
            node.ClearField("experimental_type")
            partitions.drop_annotation(node)
            for attr in _FOR_THE_GRAPH:
                node.attr.pop(attr, None)
            if node.op in self._library.functions:
                node.op += self._suffix
            for called in library.function_attrs(node):
                if called.name in self._library.functions:
                    called.name += self._suffix
        for results in (function.ret, function.control_ret):
            results.update({key: renamed(value) for key, value in results.items()})
        return function


def without_numbers(message: str) -> str:
    """Removes from an error's message the numbers that `Functions` added to the nodes' names."""
    return _NUMBER.sub("", message)
