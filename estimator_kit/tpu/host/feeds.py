"""Infeed and outfeed, rewritten as one queue per core and direction."""

import dataclasses
import zlib

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.host.layout import CoreLayout

ON_CORE = ("InfeedDequeue", "InfeedDequeueTuple", "OutfeedEnqueue", "OutfeedEnqueueTuple")
_ON_HOST = ("InfeedEnqueue", "InfeedEnqueueTuple", "OutfeedDequeue", "OutfeedDequeueTuple")

CARGO_ATTR = "_virtual_cargo"
_CORE_ATTR = "_virtual_core"
_QUEUE_BYTES = 16 << 20
_TENSOR_OVERHEAD_BYTES = 256


@dataclasses.dataclass(frozen=True)
class Channel:
    """The queue between the host and one core, in one direction and for one list of types."""

    direction: str
    core: int
    dtypes: tuple[tf.DType, ...]
    cargo: str = ""
    """What it carries, unless that is the program's own feed."""

    @property
    def name(self) -> str:
        """The name under which every op that uses the queue opens it."""
        signature = zlib.crc32(repr((self.dtypes, self.cargo)).encode())
        return f"virtual/{self.direction}/core_{self.core}/{signature:x}"

    @property
    def closer(self) -> str:
        """The node that makes every wait on this channel fail, once it is empty."""
        return f"{self.name}/close"

    def __str__(self) -> str:
        dtypes = ", ".join(dtype.name for dtype in self.dtypes)
        return f"the {self.cargo or self.direction} of core {self.core} ({dtypes})"


@dataclasses.dataclass(frozen=True)
class End:
    """An op's side of a channel: the one that writes, or the one that reads."""

    channel: Channel
    writes: bool


def assign_core(node: nd.Node, core: int) -> None:
    """Marks a feed op of the program with the core that runs it."""
    node.attr[_CORE_ATTR].i = core


def rewrite(nodes: nd.Nodes, layout: CoreLayout, capacities: dict[Channel, int]) -> dict[str, End]:
    """Replaces the feed ops, and returns which end of which channel each one is.

    `capacities` gains the new channels. A queue that exists cannot change its capacity.
    """
    ops = [node for node in nodes.values() if node.op in (*ON_CORE, *_ON_HOST)]
    ends = {node.name: End(_channel(node, layout), "Enqueue" in node.op) for node in ops}
    # Only the reading ends are sure to state shapes, so they set the capacity where they exist.
    for node in sorted(ops, key=lambda node: ends[node.name].writes):
        channel = ends[node.name].channel
        capacities.setdefault(channel, _capacity(_shapes(node), channel))
        _replace(nodes, node, ends[node.name], capacities[channel])
    for channel in {end.channel for end in ends.values()}:
        queue = add_queue(nodes, channel.name, channel, capacities[channel], [])
        nd.add(nodes, "QueueCloseV2", channel.closer, [queue], cancel_pending_enqueues=True)
    return ends


def cores_with_input(nodes: nd.Nodes, layout: CoreLayout) -> set[int]:
    """Returns the cores to whose infeed some op of the graph writes."""
    enqueues = (node for node in nodes.values() if node.op.startswith("InfeedEnqueue"))
    return {_channel(node, layout).core for node in enqueues}


def _channel(node: nd.Node, layout: CoreLayout) -> Channel:
    """Returns a feed op's channel. Raises UsageError if it has no valid core."""
    dtypes = nd.dtypes(node, "dtypes") if node.op.endswith("Tuple") else [nd.dtype(node, "dtype")]
    direction = "infeed" if node.op.startswith("Infeed") else "outfeed"
    cargo = nd.attr(node, CARGO_ATTR).s.decode()
    if _CORE_ATTR in node.attr:
        return Channel(direction, node.attr[_CORE_ATTR].i, tuple(dtypes), cargo)
    if node.op in ON_CORE:
        raise UsageError(f"{node.name} ({node.op}) must be inside a TPU computation.")
    device = tf.DeviceSpec.from_string(node.device)
    host, ordinal = device.task or 0, node.attr["device_ordinal"].i
    if ordinal < 0:
        ordinal = device.device_index or 0
    if host >= layout.hosts or ordinal >= layout.cores_per_host:
        raise UsageError(
            f"{node.name} addresses core {ordinal} of host {host}, which {layout.address} lacks."
        )
    return Channel(direction, host * layout.cores_per_host + ordinal, tuple(dtypes), cargo)


def _shapes(node: nd.Node) -> list[tf.TensorShape]:
    # InfeedEnqueue's `shape` is optional and defaults to a scalar's, so it says nothing.
    if "shape" in node.attr and node.op != "InfeedEnqueue":
        return [tf.TensorShape(node.attr["shape"].shape)]
    return [tf.TensorShape(shape) for shape in nd.attr(node, "shapes").list.shape]


def _capacity(shapes: list[tf.TensorShape], channel: Channel) -> int:
    """Returns how many elements fit in the queue's share of memory, but at least two."""
    element_bytes = _TENSOR_OVERHEAD_BYTES * len(channel.dtypes) + sum(
        (shape.num_elements() or 0) * dtype.size
        for shape, dtype in zip(shapes, channel.dtypes, strict=False)
    )
    return max(2, _QUEUE_BYTES // element_bytes)


def _replace(nodes: nd.Nodes, node: nd.Node, end: End, capacity: int) -> None:
    """Replaces a feed op with the queue op that does the same."""
    # Each use opens the queue by name, which works inside any loop or branch.
    beside = [nd.after(reference) for reference in node.input[:1]]
    queue = add_queue(nodes, f"{node.name}/_queue", end.channel, capacity, beside)
    dtypes = list(end.channel.dtypes)
    if not end.writes:
        nd.add(nodes, "QueueDequeueV2", node.name, [queue, *node.input], component_types=dtypes)
        for shape in _shapes(node):  # The choice of kernels needs them, and a queue states none.
            nodes[node.name].attr[nd.SHAPES_ATTR].list.shape.append(shape.as_proto())
        return
    values = nd.data_inputs(node)
    # A static shape is only a claim, and a TPU refuses a batch that breaks it.
    for index, shape in enumerate(_shapes(node)):
        name, tensor = f"{node.name}/_shape_{index}", values[index]
        values[index] = nd.add(nodes, "EnsureShape", name, [tensor], T=dtypes[index], shape=shape)
    inputs = [queue, *values, *nd.control_inputs(node)]
    nd.add(nodes, "QueueEnqueueV2", node.name, inputs, Tcomponents=dtypes)


def add_queue(
    nodes: nd.Nodes, name: str, channel: Channel, capacity: int, inputs: list[str]
) -> str:
    """Adds an op that opens the channel's queue, and returns its name."""
    attrs = {"component_types": list(channel.dtypes), "shared_name": channel.name}
    return nd.add(nodes, "FIFOQueueV2", name, inputs, capacity=capacity, **attrs)
