"""Cuts the host's work out of a step, and leaves calls back to the host in its place.

The host takes what is under `tpu.outside_compilation`, or anything under soft device placement,
that XLA cannot do. Only numbers of a static shape cross over.
"""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.compat.tpu import hlo
from estimator_kit.contract import op_types
from estimator_kit.tpu import inline, program
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.rewrites import calls, markers
from estimator_kit.tpu.xla.step import OUTSIDE_COMPILATION, Step, is_plain

ORDER = "_host_order"
"""A variable that each call reads and writes, as XLA knows no other way to keep them in order."""

_UNORDERED = "ControlTrigger"  # No other function has one, so it tells these apart.
_TOKEN = tf.TensorSpec([], tf.int32)
_CROSSED = ("Switch", "Enter")
_REWRITTEN = (*op_types.COLLECTIVES, "ResizeNearestNeighborGrad", "XlaSharding")
_FLOW = (*_CROSSED, *op_types.OUTWARD_RELAYS, "LoopCond", "ControlTrigger", "While", "If", "Case")


class Inseparable(Exception):
    """A node must run on the host, but what it needs or gives cannot cross over."""

    def __init__(self, node: nd.Node, reason: str) -> None:
        self.node, self.reason = node, reason


@dataclasses.dataclass
class HostCall:
    """A piece of the step that the host runs, with the tensors that go there and come back."""

    nodes: nd.Nodes = dataclasses.field(default_factory=dict)
    """They read `arguments`, and the host's own nodes. The one that the step waits for is last."""
    arguments: dict[str, tf.TensorSpec] = dataclasses.field(default_factory=dict)
    results: dict[str, tf.TensorSpec] = dataclasses.field(default_factory=dict)


def rewrite(step: Step) -> dict[int, HostCall]:
    """Replaces the host's work with calls, and returns those by their markers' numbers.

    It must come before `loops.functionalize`. Raises Inseparable.
    """

    def lacks_kernel(node: nd.Node) -> bool:
        is_marked = OUTSIDE_COMPILATION in node.attr
        if not (is_marked or step.places_softly) or node.op in step.library.functions:
            return False
        is_known = node.op in (*_REWRITTEN, *_FLOW) or hlo.has_kernel(node.op)
        return not is_known or (is_marked and node.op in op_types.CHECKS)

    if not any(OUTSIDE_COMPILATION in x.attr or lacks_kernel(x) for x in step.all_nodes()):
        return {}
    # Of a v2 loop or branch, or of a tf.function, only the calling node has the mark.
    marked = [node for node in step.all_nodes() if OUTSIDE_COMPILATION in node.attr]
    for function in step.library.used_by(marked):
        for node in function.node_def:
            node.attr[OUTSIDE_COMPILATION].s = b"within"
    step.nodes = inline.flatten_around(step.nodes, step.library, lacks_kernel)
    step.prune()
    cutter = _Cutter(step)
    return cutter.cut([x for x in step.nodes.values() if lacks_kernel(x) or cutter.is_unsized(x)])


def keep_in_order(step: Step, numbers: Sequence[int]) -> None:
    """Chains the calls through the variable `ORDER`. The step must be functionalized by now."""
    step.variables[ORDER] = _TOKEN
    calls.pass_as_last_input(step, ORDER, lambda op: op == _UNORDERED)
    for number in numbers:
        _define(step, number, is_ordered=True)


def _function_name(number: int) -> str:
    return f"host_call_{number}"


def _define(step: Step, number: int, is_ordered: bool) -> None:
    """Defines the function around a call's marker, which also takes and gives a token."""
    marker, nodes = step.markers[number], nd.Nodes()
    arguments = {f"value_{i}": tf.as_dtype(x.dtype) for i, x in enumerate(marker.takes[:-1])}
    nodes["call"] = markers.node(step, number, "call", [*arguments, "before"])
    outputs = [(nd.output("call", i), tf.as_dtype(x.dtype)) for i, x in enumerate(marker.gives)]
    if is_ordered:
        arguments[ORDER] = tf.resource
        nd.add(nodes, "ReadVariableOp", "before", [ORDER], dtype=tf.int32)
        nd.add(nodes, "AssignVariableOp", "done", [ORDER, outputs[-1][0]], dtype=tf.int32)
    else:
        nd.add_constant(nodes, "before", 0)
        nd.add(nodes, _UNORDERED, "done", ["^call"])
    step.library.add(
        step.library.define(_function_name(number), nodes, arguments, outputs[:-1], ["done"])
    )


class _Cutter:
    """Moves nodes from a step into calls to the host."""

    def __init__(self, step: Step) -> None:
        self._step, self._nodes = step, dict(step.nodes)
        self._readers: dict[str, list[nd.Node]] = {}
        for node in self._nodes.values():
            for tensor in nd.data_inputs(node):
                self._readers.setdefault(tensor, []).append(node)
        self._run_once: set[str] = set()

    def cut(self, seeds: list[nd.Node]) -> dict[int, HostCall]:
        """Moves the seeds to the host, and returns the calls by their markers' numbers.

        Whatever reads a string, a table or an unsized tensor of the host's goes there too.
        """
        hosted, pending = nd.Nodes(), seeds
        while pending:
            node = pending.pop()
            if node.name not in hosted:
                hosted[node.name] = node
                odd = (x for x in self._used_outputs(node) if not self._crosses(x))
                pending += (reader for tensor in odd for reader in self._readers[tensor])
        found = {}
        for node in hosted.values():
            used = self._used_outputs(node)
            if node.op in op_types.OUTWARD_RELAYS:
                reason = "A string or a tensor of unknown size leaves a branch or a pass of a loop."
                raise Inseparable(node, reason)
            is_only_an_effect = not used and node.op not in op_types.RELAYS
            if is_only_an_effect or any(map(self._crosses, used)):
                number, call = self._add_call(node)
                found[number] = call
            else:
                self._only_wait(node)
        while self._drop_what_nothing_reads():
            pass
        return found

    def _only_wait(self, node: nd.Node) -> None:
        """Replaces a node with a NoOp that waits for its inputs within the step."""
        inputs = (x for x in node.input if nd.is_control(x) or self._crosses(x))
        nd.add(self._step.nodes, "NoOp", node.name, map(nd.after, inputs))

    def _drop_what_nothing_reads(self) -> bool:
        """Drops the unread relays of strings and tables, and returns whether there were any.

        A loop passes a table on, and waits for that, though only the host uses it.
        """
        self._step.prune()
        nodes = self._step.nodes
        read = {nd.producer(x) for node in nodes.values() for x in nd.data_inputs(node)}
        relays = (x for x in nodes.values() if x.op == "Identity" and x.name not in read)
        unread = [x for x in relays if nd.dtype(x) in (tf.string, tf.resource)]
        for node in unread:
            self._only_wait(node)
        return bool(unread)

    def is_unsized(self, node: nd.Node) -> bool:
        """Returns whether a node is marked as outside, and gives numbers of an unknown shape."""
        if OUTSIDE_COMPILATION not in node.attr or node.op in (*op_types.RELAYS, *_FLOW):
            return False
        specs = map(self._spec, self._used_outputs(node))
        return any(x.dtype.is_numeric and not x.shape.is_fully_defined() for x in specs)

    def _used_outputs(self, node: nd.Node) -> list[str]:
        ports = range(len(self._step.library.output_dtypes(node)))
        return [x for x in (nd.output(node.name, port) for port in ports) if x in self._readers]

    def _crosses(self, tensor: str) -> bool:
        """Returns whether a tensor can pass between the step and the host."""
        return is_plain(self._spec(tensor))

    def _spec(self, tensor: str) -> tf.TensorSpec:
        step = self._step
        node = self._nodes.get(nd.producer(tensor))
        if node is None:  # It is an argument, or else a variable.
            arguments = step.carried | step.given | step.batch
            return arguments.get(tensor, tf.TensorSpec([], tf.resource))
        spec = nd.output_specs(node, step.library.output_dtypes(node))[nd.port(tensor)]
        is_a_relay = node.op in op_types.INWARD_RELAYS and not spec.shape.is_fully_defined()
        return self._spec(node.input[0]) if is_a_relay else spec

    def _add_call(self, node: nd.Node) -> tuple[int, HostCall]:
        """Replaces a node with a call that runs it on the host. Returns the marker's number too."""
        step, call = self._step, HostCall()
        inputs: list[str] = []
        self._copy(node, call, inputs, [])
        dtypes = step.library.output_dtypes(node)
        tensors = [nd.output(node.name, port) for port in range(len(dtypes))]
        call.results = {x: self._spec(x) for x in tensors if self._crosses(x)}
        takes = [*call.arguments.values(), _TOKEN]
        gives = [*call.results.values(), _TOKEN]
        number = markers.note(step, "host", None, takes, gives)
        _define(step, number, is_ordered=False)
        name = nd.add(
            step.nodes,
            "StatefulPartitionedCall",
            f"{node.name}/_on_host",
            inputs,
            f=tf.compat.v1.AttrValue(func={"name": _function_name(number)}),
            Tin=[spec.dtype for spec in takes[:-1]],
            Tout=[spec.dtype for spec in gives[:-1]],
        )
        step.nodes[name].attr[nd.SHAPES_ATTR].list.shape.extend(
            x.shape.as_proto() for x in gives[:-1]
        )
        # Its readers keep their ports, and those of what stays on the host get a dummy.
        ports = {tensor: nd.output(name, port) for port, tensor in enumerate(call.results)}
        dummy = nd.add_constant(step.nodes, f"{name}/_dummy", False, beside=name)
        outputs = [ports.get(tensor, dummy) for tensor in tensors] or [dummy]
        specs = [call.results.get(x, tf.TensorSpec([], tf.bool)) for x in tensors or [""]]
        nd.add(step.nodes, "IdentityN", node.name, outputs, T=[spec.dtype for spec in specs])
        step.nodes[node.name].attr[nd.SHAPES_ATTR].list.shape.extend(
            x.shape.as_proto() for x in specs
        )
        return number, call

    def _copy(self, node: nd.Node, call: HostCall, inputs: list[str], path: list[str]) -> None:
        """Adds a node to the call, after all behind it that cannot cross over.

        `inputs` gains those of the call's node. `path` lists the Switch and Enter outputs passed.
        """
        if node.name in call.nodes:
            return
        if node.op.startswith(("Py", "EagerPy", "Print", "Random")):
            if node.name in self._run_once:
                raise Inseparable(node, "Its result is used twice, and has no static shape.")
            self._run_once.add(node.name)
        if self._step.library.used_by([node]) or node.op in op_types.OUTWARD_RELAYS:
            raise Inseparable(node, "The host needs its result, which has no static shape.")
        copy = nd.copy(node, node.name)
        copy.input[:] = [self._on_the_host(x, call, inputs, path) for x in nd.data_inputs(node)]
        copy.attr.pop(program.CLUSTER_ATTR, None)
        if not path:
            inputs += nd.control_inputs(node)
        call.nodes[node.name] = copy

    def _on_the_host(self, tensor: str, call: HostCall, inputs: list[str], path: list[str]) -> str:
        """Makes a tensor available to the call, and returns its name there."""
        if self._crosses(tensor):
            if tensor not in call.arguments:
                call.arguments[tensor] = self._spec(tensor)
                inputs.append(self._routed_through(tensor, path))
            return tensor
        source = self._nodes.get(nd.producer(tensor))
        if source is None:
            raise Inseparable(self._readers[tensor][0], "The host cannot use the TPU's variables.")
        if source.op == "Switch":  # The call belongs on the same side.
            side = self._routed_through(source.input[1], [*path, tensor])
            pivot = nd.add(
                self._step.nodes, "Identity", f"{side.replace(':', '_')}/_pivot", [side], T=tf.bool
            )
            inputs.append(nd.after(pivot))
        if source.op in _CROSSED:
            return self._on_the_host(source.input[0], call, inputs, [*path, tensor])
        self._copy(source, call, inputs, path)
        return tensor

    def _routed_through(self, tensor: str, path: list[str]) -> str:
        """Sends a tensor through copies of the Switch and Enter ops on `path`, to the call."""
        dtype = self._spec(tensor).dtype
        for passed in reversed(path):
            original = self._nodes[nd.producer(passed)]
            relay = nd.copy(original, f"{original.name}/_beside_{len(self._step.nodes)}")
            relay.input[0], relay.attr["T"].type = tensor, dtype.as_datatype_enum
            relay.attr.pop(nd.SHAPES_ATTR, None)
            self._step.nodes[relay.name] = relay
            tensor = nd.output(relay.name, nd.port(passed))
        return tensor
