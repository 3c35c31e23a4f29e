"""The nodes that take a program's place in the host's graph, and through which Python drives it."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract import op_types
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import sharing
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.pjrt.compiled import Compiled
from estimator_kit.tpu.xla.computation import Array

LAUNCH, COUNT = "pjrt/launch", "pjrt/count"

_NAN_CHECK = re.compile(rb"Gradient for .* is NaN")


def result(index: int) -> str:
    """Names the placeholder for one of the values that the loop carries at its end."""
    return f"pjrt/result_{index}"


def infeed(core: int) -> str:
    """Names the node that takes `COUNT` batches from a core's infeed."""
    return f"pjrt/infeed_{core}"


def outfeed(core: int) -> str:
    """Names the node that puts the fed rows into a core's outfeed."""
    return f"pjrt/outfeed_{core}"


def rows_for(core: int, index: int) -> str:
    """Names the placeholder for the rows of one tensor of a core's outfeed."""
    return f"{outfeed(core)}/rows_{index}"


def read(variable: str) -> str:
    """Names the node that reads a variable of the host."""
    return f"pjrt/read/{variable}"


def value_for(variable: str) -> str:
    """Names the placeholder for the value that `store` assigns."""
    return f"pjrt/value/{variable}"


def store(variable: str) -> str:
    """Names the node that assigns to a variable of the host."""
    return f"pjrt/store/{variable}"


@dataclasses.dataclass(frozen=True)
class Uses:
    """What the host's own nodes do with the program's variables. Each maps a node to variables."""

    reads: dict[str, set[str]]
    writes: dict[str, set[str]]
    nan_checks: dict[str, tuple[str, str]]
    """The variable and message of each of TPUEstimator's checks, which the devices make instead."""
    captured: set[str]
    """Variables that a dataset or a function may read at any later time."""


def add(
    host: nd.Nodes, compiled: Compiled, cores: Sequence[Sequence[int]], fed: Sequence[int]
) -> Uses:
    """Adds all ports of a program to the host's nodes, and returns how those use its variables.

    `cores` lists each replica's cores, and `fed` the replicas that have input on this host.
    """
    holders = {holder: name for name, each in compiled.holders.items() for holder in each}
    _add_results(host, compiled)
    uses = _find_uses(host, holders, _take_nan_checks(host, set(compiled.lowered.changing)))
    accessed = set(holders)
    if compiled.loop.length:
        accessed.add(compiled.loop.length)
    for name in accessed:
        add_access(host, host[name])
    for replica in fed:
        _add_infeeds(host, compiled, cores[replica])
    for own in cores:
        _add_outfeed(host, compiled, own[0])
    compiled.host.add_to(host)
    return uses


def add_access(host: nd.Nodes, variable: nd.Node) -> None:
    """Adds the nodes `read`, `value_for` and `store` for a variable of either kind."""
    name, dtype = variable.name, nd.dtype(variable, "dtype")
    value = nd.add(host, "Placeholder", value_for(name), dtype=dtype)
    if variable.op == "VarHandleOp":
        nd.add(host, "ReadVariableOp", read(name), [name], dtype=dtype)
        nd.add(host, "AssignVariableOp", store(name), [name, value], dtype=dtype)
    else:
        nd.add(host, "Identity", read(name), [name], T=dtype)
        nd.add(host, "Assign", store(name), [name, value], T=dtype)


def move_many_at_once(nodes: nd.Nodes, ends: dict[str, feeds.End], shapes: dict[str, Any]) -> None:
    """Makes the feed ports move the elements of several steps in one run.

    Call it once the feeds are queues, with what `infeed_shapes` returned before.
    """
    nd.add(nodes, "Placeholder", COUNT, dtype=tf.int32, shape=tf.TensorShape([]))
    for name, end in ends.items():
        if name == infeed(end.channel.core):
            nodes[name].op = "QueueDequeueManyV2"
            nodes[name].input.append(COUNT)
        elif name == outfeed(end.channel.core):
            nodes[name].op = "QueueEnqueueManyV2"
    by_queue = {ends[name].channel.name.encode(): each for name, each in shapes.items()}
    for node in nodes.values():
        queue = nd.attr(node, "shared_name").s
        if node.op == "FIFOQueueV2" and queue in by_queue:
            node.attr["shapes"].CopyFrom(by_queue[queue])


def infeed_shapes(host: nd.Nodes) -> dict[str, Any]:
    """Maps each infeed port to its `shapes` attribute, which it loses as a queue op."""
    return {x: node.attr["shapes"] for x, node in host.items() if x.startswith("pjrt/infeed_")}


def _add_results(host: nd.Nodes, compiled: Compiled) -> None:
    """Makes the host's nodes that depended on the program depend on placeholders."""
    own, replicas = list(host.values()), compiled.computation.replicas
    nd.add(host, "Placeholder", LAUNCH, dtype=tf.bool)
    for index, dtype in enumerate(_dtypes(compiled.computation.carried)):
        nd.add(host, "Placeholder", result(index), [nd.after(LAUNCH)], dtype=dtype)
    for node in own:
        if node.op == "TPUReplicatedOutput":
            rows = result(compiled.loop.results[nd.producer(node.input[0])])
            nd.add(host, "Unpack", node.name, [rows], T=nd.dtype(node), num=replicas)
        elif any(nd.producer(each) not in host for each in nd.control_inputs(node)):
            inputs = (x if nd.producer(x) in host else nd.after(LAUNCH) for x in node.input)
            nd.set_inputs(node, inputs)


def _take_nan_checks(host: nd.Nodes, changing: set[str]) -> dict[str, tuple[str, str]]:
    """Disables TPUEstimator's checks for NaN, and returns each one's variable and message.

    They would bring every weight back to the host after each loop.
    """
    checks = {}
    for node in [each for each in host.values() if each.op == "CheckNumerics"]:
        source, message = host[nd.producer(node.input[0])], node.attr["message"].s
        while source.op in ("Identity", "ReadVariableOp"):
            source = host[nd.producer(source.input[0])]
        if source.name in changing and _NAN_CHECK.fullmatch(message):
            checks[node.name] = source.name, message.decode()
            nd.add(host, "NoOp", node.name, [nd.after(LAUNCH)])
    return checks


def _find_uses(host: nd.Nodes, holders: dict[str, str], checks: dict[str, tuple[str, str]]) -> Uses:
    uses = Uses({}, {}, checks, set())
    for holder, users in sharing.find_users(host, holders).items():
        variable = holders[holder]
        for name in (each for each in users if host[each].op != "TPUReplicatedInput"):
            op = host[name].op
            if op not in op_types.METADATA_READS:
                uses.reads.setdefault(name, set()).add(variable)
            if op not in op_types.READS:
                uses.writes.setdefault(name, set()).add(variable)
                if not op.startswith(op_types.WRITE_PREFIXES):
                    uses.captured.add(variable)
    return uses


def _add_infeeds(host: nd.Nodes, compiled: Compiled, cores: Sequence[int]) -> None:
    batch = iter(compiled.computation.batch)
    for logical, count in compiled.infeeds:
        own, core = list(itertools.islice(batch, count)), cores[logical]
        shapes = [tf.TensorShape(each.shape) for each in own]
        nd.add(host, "InfeedDequeueTuple", infeed(core), dtypes=_dtypes(own), shapes=shapes)
        feeds.assign_core(host[infeed(core)], core)


def _add_outfeed(host: nd.Nodes, compiled: Compiled, core: int) -> None:
    sent = compiled.computation.outfeed[compiled.embedding_outputs :]
    if compiled.outfeed_is_optional:
        sent = sent[:-1]  # The last only says whether to send the others.
    if not sent:
        return
    dtypes = _dtypes(sent)
    rows = [nd.add(host, "Placeholder", rows_for(core, i), dtype=x) for i, x in enumerate(dtypes)]
    nd.add(host, "OutfeedEnqueueTuple", outfeed(core), rows, dtypes=dtypes)
    feeds.assign_core(host[outfeed(core)], core)


def _dtypes(arrays: Sequence[Array]) -> list[tf.DType]:
    return [tf.as_dtype(each.dtype) for each in arrays]
