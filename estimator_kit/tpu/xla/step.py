"""Cuts one replica's step out of TPUEstimator's loop, as a function of tensors and variables."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import constant_folding, control_flow, partitions, program
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.rewrite import RECEIVE, SEND
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.xla.computation import Array, Marker

INFEED, OUTFEED = "InfeedDequeueTuple", "OutfeedEnqueueTuple"
OUTSIDE_COMPILATION = "_xla_outside_compilation"

_LOOP_LENGTH = "iterations_per_loop"

Specs = dict[str, tf.TensorSpec]


class Loop(NamedTuple):
    """How the host starts the loop, and what it gets back."""

    initial: list[Any]
    length: str | None
    """The variable that says how many steps to take. Without one, a carried True ends the loop."""
    results: dict[str, int]
    """Which carried value each of the program's results is."""


@dataclasses.dataclass
class Step:
    """One replica's step, as nodes with declared inputs and outputs.

    Inputs and outputs are listed by the names that its nodes know them by.
    """

    nodes: nd.Nodes
    library: Library
    replicas: int
    places_softly: bool
    """Whether ops that XLA lacks go to the host by themselves."""
    loop: Loop = dataclasses.field(init=False)
    carried: Specs = dataclasses.field(default_factory=dict)
    """The scalars that the loop carries into a step. `next_carried` has them as they come out."""
    given: Specs = dataclasses.field(default_factory=dict)
    """What the host computes before a loop."""
    batch: Specs = dataclasses.field(default_factory=dict)
    """The tensors of each infeed, and then the activations of TPU embeddings."""
    infeeds: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    """Each one's logical core, and how many tensors it has."""
    variables: Specs = dataclasses.field(default_factory=dict)
    holders: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """The host's variables behind each of `variables`: one for each replica, or one for all."""
    sources: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """The host's tensors behind each of `given`: one for each replica, or one for all."""
    next_carried: Specs = dataclasses.field(default_factory=dict)
    outfeed: Specs = dataclasses.field(default_factory=dict)
    embedding_outputs: int = 0
    """How many of `outfeed`, at its start, are the gradients and learning rates of embeddings."""
    outfeed_is_optional: bool = False
    """If so, the last of `outfeed` says whether the others go to the host."""
    effects: list[str] = dataclasses.field(default_factory=list)
    """The nodes that must run, though no output may need them."""
    markers: list[Marker] = dataclasses.field(default_factory=list)

    def all_nodes(self) -> list[nd.Node]:
        """Returns its own nodes, and those of the functions that it calls."""
        bodies = (each.node_def for each in self.library.used_by(self.nodes.values()))
        return [*self.nodes.values(), *(node for body in bodies for node in body)]

    def prune(self) -> None:
        """Drops the nodes and inputs that no output or effect needs."""
        needed = nd.ancestors(self.nodes, [*self.next_carried, *self.outfeed, *self.effects])
        self.nodes = {name: node for name, node in self.nodes.items() if name in needed}
        used = {nd.producer(each) for node in self.nodes.values() for each in node.input}
        self.variables = {name: x for name, x in self.variables.items() if name in used}
        self.given = {name: x for name, x in self.given.items() if name in used}


def cut(launched: program.TpuProgram, host: nd.Nodes, library: Library) -> Step:
    """Returns the body of the program's loop as a step, whose feeds are arguments and outputs.

    It changes the program's nodes, and leaves the host's as they are. Raises UsageError unless the
    program is of the kind that TPUEstimator builds.
    """
    ops = [node.op for node in launched.nodes.values()]
    if ops.count(INFEED) != 1 or ops.count(OUTFEED) > 1:
        raise _not_of_an_estimator()
    partitions.join(launched)
    places_softly = nd.attr(launched.metadata, "allow_soft_placement").b
    step = Step(launched.nodes, library, launched.replicas, places_softly)
    _take_from_the_host(step, launched, host)
    _open_the_loop(step, launched.results)
    kinds = (INFEED, RECEIVE, SEND, OUTFEED, "TPUReplicateMetadata")
    for node in [x for kind in kinds for x in step.nodes.values() if x.op == kind]:
        if node.op == INFEED:
            step.infeeds.append((partitions.logical_core(node), len(nd.dtypes(node, "dtypes"))))
            _replace_infeed(step, node, nd.dtypes(node, "dtypes"), node.attr["shapes"].list.shape)
        elif node.op == RECEIVE:
            shapes = node.attr[nd.SHAPES_ATTR].list.shape
            _replace_infeed(step, node, [tf.float32] * len(shapes), shapes)
        elif node.op == SEND:
            _replace_sending(step, node)
        elif node.op == OUTFEED:
            _replace_outfeed(step, node, host)
        else:
            nd.add(step.nodes, "NoOp", node.name)
    step.prune()
    return step


def is_plain(spec: tf.TensorSpec) -> bool:
    """Returns whether a tensor holds numbers or booleans, and has a static shape."""
    return spec.shape.is_fully_defined() and (spec.dtype.is_numeric or spec.dtype.is_bool)


def arrays(specs: Iterable[tf.TensorSpec]) -> list[Array]:
    """Describes plain tensors without TensorFlow's types."""
    return [Array(tuple(x.shape.as_list()), np.dtype(x.dtype.as_numpy_dtype)) for x in specs]


def _not_of_an_estimator() -> UsageError:
    return UsageError(
        "Only TPUEstimator's own kind of program can be compiled: a loop with one infeed and at "
        "most one outfeed. Run one from tpu.replicate or tpu.rewrite on virtual://N."
    )


def _take_from_the_host(step: Step, launched: program.TpuProgram, host: nd.Nodes) -> None:
    """Makes each tensor that comes from the host a variable, an argument or a node of the step."""
    taken = {tensor: _host_value(step, host, tensor) for tensor in launched.host_tensors()}
    for node in step.nodes.values():
        inputs = (taken.get(reference, reference) for reference in node.input)
        node.input[:] = [x for x in inputs if not nd.is_control(x) or nd.producer(x) in step.nodes]


def _host_value(step: Step, host: nd.Nodes, tensor: str) -> str:
    """Adds one of the host's tensors to the step, and returns its name there."""
    source = host[nd.producer(tensor)]
    if source.op == "Identity":
        return _host_value(step, host, source.input[0])
    if holders := _holders(host, source):
        shape, dtype = holders[0].attr["shape"].shape, nd.dtype(holders[0], "dtype")
        step.variables[source.name] = tf.TensorSpec(shape, dtype)
        step.holders[source.name] = [each.name for each in holders]
        return source.name
    spec = nd.output_specs(source, step.library.output_dtypes(source))[nd.port(tensor)]
    if source.op != "Const" and is_plain(spec):
        name = f"{source.name}/_given_{nd.port(tensor)}"
        step.given[name] = spec
        is_replicated = source.op == "TPUReplicatedInput"
        step.sources[name] = nd.data_inputs(source) if is_replicated else [tensor]
        return name
    # XLA takes a constant as it is, and refuses a table or a string by name.
    inputs = [_host_value(step, host, each) for each in nd.data_inputs(source)]
    step.nodes[source.name] = nd.copy(source, source.name)
    step.nodes[source.name].input[:] = inputs
    return tensor


def _holders(host: nd.Nodes, node: nd.Node) -> list[nd.Node]:
    """Returns the variables that a node stands for. Mesh TensorFlow gives each replica its own."""
    if node.op in ("Identity", "TPUReplicatedInput") and nd.dtype(node) == tf.resource:
        return [x for each in nd.data_inputs(node) for x in _holders(host, host[nd.producer(each)])]
    return [node] if node.op == "VarHandleOp" else []


def _open_the_loop(step: Step, results: list[str]) -> None:
    """Removes the loop around the step. The scalars that it carries become inputs and outputs."""
    nodes, frames = step.nodes, control_flow.frames(step.nodes)
    frame = next(frames[name] for name, node in nodes.items() if node.op == INFEED)
    if len(frame) != 1:
        raise _not_of_an_estimator()
    own = [node for name, node in nodes.items() if frames[name] == frame]
    condition = next(node.name for node in own if node.op == "LoopCond")
    switches = [node for node in own if node.op == "Switch" and node.input[1] == condition]
    merges = [nodes[nd.producer(switch.input[0])] for switch in switches]
    step.loop = _describe_loop(step, switches, merges, results)
    for node in own:
        if node.op == "Enter":
            nd.add(nodes, "Identity", node.name, node.input, T=nd.dtype(node))
    for merge in merges:
        following, dtype = nodes[nd.producer(merge.input[1])], nd.dtype(merge)
        spec = step.carried[f"{merge.name}/_carried"] = tf.TensorSpec([], dtype)
        nd.add(nodes, "Identity", merge.name, [f"{merge.name}/_carried"], T=dtype)
        nd.add(nodes, "Identity", following.name, following.input, T=dtype)
        step.next_carried[following.name] = spec
    _remove_switches(nodes, switches)
    del nodes[condition]


def _describe_loop(
    step: Step, switches: list[nd.Node], merges: list[nd.Node], results: list[str]
) -> Loop:
    nodes, names = step.nodes, [switch.name for switch in switches]
    initial = [
        constant_folding.value(nodes, merge.input[0], "the start of its loop") for merge in merges
    ]
    length = next((x for x in step.variables if x.rpartition("/")[2] == _LOOP_LENGTH), None)
    can_end = length or any(value.dtype == bool for value in initial)
    if any(value.shape for value in initial) or not can_end:
        raise _not_of_an_estimator()
    carried = {}
    for result in results:
        name = result
        while name in nodes and nodes[name].op in ("Identity", "Exit"):
            name = nd.producer(nodes[name].input[0])
        if name in names:
            carried[result] = names.index(name)
    return Loop(initial, length, carried)


def _remove_switches(nodes: nd.Nodes, switches: list[nd.Node]) -> None:
    """Turns each Switch into an Identity, so that both of its sides always run."""
    true_sides = {f"{switch.name}:1": switch.name for switch in switches}
    for switch in switches:
        inputs = [switch.input[0], *nd.control_inputs(switch)]
        nd.add(nodes, "Identity", switch.name, inputs, T=nd.dtype(switch))
    for node in nodes.values():
        node.input[:] = [true_sides.get(reference, reference) for reference in node.input]


def _replace_infeed(step: Step, node: nd.Node, dtypes: list[tf.DType], shapes: Any) -> None:
    names = [f"{node.name}/_{index}" for index in range(len(dtypes))]
    step.batch |= dict(zip(names, map(tf.TensorSpec, shapes, dtypes), strict=True))
    nd.add(step.nodes, "IdentityN", node.name, names, T=dtypes)
    step.nodes[node.name].attr[nd.SHAPES_ATTR].list.shape.extend(shapes)


def _replace_sending(step: Step, node: nd.Node) -> None:
    """Makes outputs of what the step sends to its embeddings.

    Each gradient is like its activation, and the learning rates that follow are scalars.
    """
    activations = list(step.batch.values())[sum(count for _, count in step.infeeds) :]
    for index, tensor in enumerate(nd.data_inputs(node)):
        name = nd.add(step.nodes, "Identity", f"{node.name}/_{index}", [tensor], T=tf.float32)
        step.outfeed[name] = activations[index] if index < len(activations) else tf.TensorSpec([])
    step.embedding_outputs = len(step.outfeed)
    nd.add(step.nodes, "NoOp", node.name, nd.control_inputs(node))


def _replace_outfeed(step: Step, node: nd.Node, host: nd.Nodes) -> None:
    reader = next(each for each in host.values() if each.op == "OutfeedDequeueTuple")
    shapes, dtypes = reader.attr["shapes"].list.shape, nd.dtypes(node, "dtypes")
    condition = _open_the_branch(step.nodes, node)
    outputs = list(zip(nd.data_inputs(node), map(tf.TensorSpec, shapes, dtypes), strict=True))
    if condition:
        outputs.append((condition, tf.TensorSpec([], tf.bool)))
        step.outfeed_is_optional = True
    for index, (tensor, spec) in enumerate(outputs):
        name = nd.add(step.nodes, "Identity", f"{node.name}/_{index}", [tensor], T=spec.dtype)
        step.outfeed[name] = spec
    nd.add(step.nodes, "NoOp", node.name, nd.control_inputs(node))


def _open_the_branch(nodes: nd.Nodes, outfeed: nd.Node) -> str | None:
    """Removes the branch around the outfeed, and returns its predicate, or None without one.

    `experimental_host_call_every_n_steps` puts the outfeed, and nothing else, in a branch.
    """
    source = nodes.get(nd.producer(outfeed.input[0]))
    while source is not None and source.op == "Identity":
        source = nodes.get(nd.producer(source.input[0]))
    if source is None or source.op != "Switch":
        return None
    condition, around = source.input[1], control_flow.predicates(nodes)
    # Control flow v1 switches on the predicate itself, and on an Identity of it.
    spellings = {condition, *nodes[nd.producer(condition)].input[:1]}
    for node in list(nodes.values()):
        if node.op == "Merge" and spellings & around[nd.producer(node.input[0])]:
            inputs = [node.input[0], nd.after(node.input[1])]
            nd.add(nodes, "Identity", node.name, inputs, T=nd.dtype(node))
    switches = [x for x in nodes.values() if x.op == "Switch"]
    _remove_switches(nodes, [x for x in switches if x.input[1] in spellings])
    return condition
