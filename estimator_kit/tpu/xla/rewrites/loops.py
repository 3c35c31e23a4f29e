"""Turns control flow v1 into While and If, as a TPU build of TensorFlow does before it compiles.

So a model_fn builds the same graph for every back end.
"""

import graphlib
from collections import defaultdict
from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.contract import op_types
from estimator_kit.tpu import control_flow
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.xla.rewrites import branches, structure
from estimator_kit.tpu.xla.rewrites.structure import Arguments, Unstructured

_WAITS = (
    "A loop waits for its own result, as its gradient was built under tf.control_dependencies. "
    "Use tf.group(train_op, update_ops) instead."
)


def functionalize(
    nodes: nd.Nodes, library: Library, arguments: Arguments, outputs: Sequence[str]
) -> None:
    """Replaces the v1 loops and branches among the nodes, which may read `arguments`.

    Raises Unstructured.
    """
    _give_stacks_their_shapes(nodes)
    _replace_loops(nodes, library)
    branches.functionalize(nodes, library, arguments, outputs)


def _give_stacks_their_shapes(nodes: nd.Nodes) -> None:
    """Pushes and pops a dummy on each stack that is filled from within a branch.

    XLA learns a stack's shape from the first push, which it cannot take from within a branch.
    """
    primed = {}
    for push in [node for node in nodes.values() if node.op == "StackPushV2"]:
        way = [nodes[nd.producer(push.input[0])]]
        while way[-1].op in op_types.INWARD_RELAYS:
            way.append(nodes[nd.producer(way[-1].input[0])])
        stack, spec = way[-1].name, nd.first_spec(push, nd.dtype(push))
        if any(node.op == "Switch" for node in way) and spec.shape.is_fully_defined():
            primed[stack] = spec
    for node in nodes.values():
        node.input[:] = [f"{x}/_primed" if x in primed else x for x in node.input]
    for stack, spec in primed.items():
        dtype, after = spec.dtype, nd.after(stack)
        zeros = nd.add(
            nodes, "FakeParam", f"{stack}/_zeros", [after], dtype=dtype, shape=spec.shape
        )
        push = nd.add(nodes, "StackPushV2", f"{stack}/_push", [stack, zeros], T=dtype)
        pop = nd.add(nodes, "StackPopV2", f"{stack}/_pop", [stack, nd.after(push)], elem_type=dtype)
        nd.add(nodes, "Identity", f"{stack}/_primed", [stack, nd.after(pop)], T=tf.resource)


def _replace_loops(nodes: nd.Nodes, library: Library) -> None:
    """Replaces each outermost loop with a While, whose body does the same for the inner ones."""
    if not any(node.op == "Enter" for node in nodes.values()):
        return
    frames = control_flow.frames(nodes)
    loops: dict[bytes, list[str]] = defaultdict(list)
    for name, around in frames.items():
        awaited = map(nd.producer, nd.control_inputs(nodes[name]))
        if len({frames[each] for each in awaited if each in frames}) > 1:
            raise Unstructured(nodes[name], _WAITS)
        if around:
            loops[around[0]].append(name)
    exits = [node for node in nodes.values() if node.op == "Exit"]
    for frame, names in loops.items():
        within = {name: nodes.pop(name) for name in names}
        own = [x for x in exits if x.name not in within and nd.producer(x.input[0]) in within]
        _Loop(frame, within, library).add_to(nodes, own)
    _refuse_a_cycle(nodes)


def _refuse_a_cycle(nodes: nd.Nodes) -> None:
    """Raises Unstructured if a While waits for its own result.

    A gradient adds a counter to the loop, which takes on the gradient's control inputs.
    """
    try:
        control_flow.in_order(nodes)
    except graphlib.CycleError as error:
        cycle = [nodes[name] for name in error.args[1]]
        raise Unstructured(next((x for x in cycle if x.op == "While"), cycle[0]), _WAITS) from None


class _Loop:
    """One v1 loop, with the nodes of all loops and branches within it."""

    def __init__(self, frame: bytes, nodes: nd.Nodes, library: Library) -> None:
        self._nodes, self._library = nodes, library
        enters = [x for x in nodes.values() if x.op == "Enter" and x.attr["frame_name"].s == frame]
        changing = {x.name for x in enters if not nd.attr(x, "is_constant").b}
        merges = {
            nd.producer(node.input[0]): node
            for node in nodes.values()
            if node.op == "Merge" and nd.producer(node.input[0]) in changing
        }
        self._enters = sorted(enters, key=lambda node: nd.dtype(node) == tf.resource)
        # The node that has each variable's value as a pass begins.
        self._values = [merges.get(node.name, node) for node in self._enters]
        frames = control_flow.frames(nodes)
        conditions = [x for x in nodes.values() if x.op == "LoopCond" and len(frames[x.name]) <= 1]
        if len(conditions) != 1:
            raise Unstructured(enters[0])
        self._condition = conditions[0]
        self._arguments = {f"{x.name}/_argument": nd.dtype(x) for x in self._enters}

    def add_to(self, outer: nd.Nodes, exits: Sequence[nd.Node]) -> None:
        """Adds the loop to `outer` as a While, and makes relays of its Exit ops."""
        dtypes = list(self._arguments.values())
        following = [
            value.input[1] if value.op == "Merge" else argument
            for value, argument in zip(self._values, self._arguments, strict=True)
        ]
        name = nd.add(
            outer,
            "While",
            f"{self._condition.name}/_while",
            [reference for node in self._enters for reference in node.input],
            T=dtypes,
            cond=self._function([(self._condition.name, tf.bool)]),
            body=self._function(list(zip(following, dtypes, strict=True))),
        )
        specs = [nd.first_spec(node, nd.dtype(node)) for node in self._values]
        structure.describe(outer[name], specs, self._condition)
        places = {node.name: index for index, node in enumerate(self._values)}
        for node in exits:
            value = nd.producer(node.input[0])
            while value not in places:
                if self._nodes[value].op not in ("Identity", "Switch"):
                    raise Unstructured(node)
                value = nd.producer(self._nodes[value].input[0])
            outer[node.name] = structure.relay(node, nd.output(name, places[value]))

    def _function(self, outputs: Sequence[tuple[str, tf.DType]]) -> tf.compat.v1.AttrValue:
        """Defines the function that computes these outputs in one pass."""
        nodes = self._nodes_of_one_pass()
        tensors = [tensor for tensor, _ in outputs]
        needed = nd.ancestors(nodes, tensors)
        nodes = {name: nd.copy(node, name) for name, node in nodes.items() if name in needed}
        _replace_loops(nodes, self._library)
        branches.drop_guards_of_the_loop(nodes, tensors)
        branches.functionalize(nodes, self._library, self._arguments, tensors)
        return structure.add_function(self._library, nodes, self._arguments, outputs)

    def _nodes_of_one_pass(self) -> nd.Nodes:
        """Returns the loop's nodes, with relays in place of those that make it a loop."""
        nodes, condition = dict(self._nodes), self._condition
        for enter, value, argument in zip(self._enters, self._values, self._arguments, strict=True):
            for node in (enter, value):
                nodes[node.name] = structure.relay(node, argument)
            for node in (self._nodes[nd.producer(x)] for x in nd.data_inputs(value)[1:]):
                nodes[node.name] = structure.relay(node, node.input[0], nd.control_inputs(node))
        for node in self._nodes.values():
            if node.op == "Switch" and node.input[1] == condition.name:
                nodes[node.name] = structure.relay(node, node.input[0], nd.control_inputs(node))
        nd.add(nodes, "Identity", condition.name, condition.input, T=tf.bool)
        return nodes
