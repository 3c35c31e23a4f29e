"""Undoes model parallelism, so that a replica of several cores computes in one piece.

Partitioning changes where values are, and not what they are. Only the feeds show it to the host.
"""

import math
import re

import tensorflow as tf

from estimator_kit.compat.tpu import shardings
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.program import TpuProgram

_LOGICAL_CORE = re.compile(r"TPU_REPLICATED_CORE:(\d+)")


def logical_core(node: nd.Node) -> int:
    """Returns the argument of the `tpu.core` that a node is on."""
    match = _LOGICAL_CORE.search(node.device)
    return int(match[1]) if match else 0


def join(program: TpuProgram) -> None:
    """Drops the program's sharding annotations, and stitches its split infeed together.

    Raises UsageError if a node names a logical core that a replica lacks.
    """
    count = max(1, nd.attr(program.metadata, "num_cores_per_replica").i)
    for node in list(program.nodes.values()):
        annotation = nd.attr(node, shardings.ATTR).s or nd.attr(node, "sharding").s
        parts = shardings.parse(annotation) if annotation else []
        sharded_cores = [core for part in parts for core in part.cores or ()]
        last = max([logical_core(node), *sharded_cores])
        if last >= count:
            raise UsageError(
                f"{node.name} is placed on logical core {last}, but a replica has {count}. "
                "Raise num_cores_per_replica, or split it into fewer parts."
            )
        if node.op == "InfeedDequeueTuple" and parts:
            _join_the_infeed(program.nodes, node, parts, count)
        drop_annotation(node)


def drop_annotation(node: nd.Node) -> None:
    """Removes a node's sharding annotation. An XlaSharding op becomes an Identity."""
    node.attr.pop(shardings.ATTR, None)
    if node.op == "XlaSharding":
        node.op = "Identity"
        for name in ("sharding", "unspecified_dims"):
            node.attr.pop(name, None)


def _join_the_infeed(
    nodes: nd.Nodes, node: nd.Node, parts: list[shardings.Sharding], count: int
) -> None:
    """Replaces an infeed with one for each core, and concatenates their tiles.

    A core gets its own tiles, and a copy of whatever is not split.
    """
    dtypes, shapes = nd.dtypes(node, "dtypes"), node.attr["shapes"].list.shape
    received: dict[tuple[int, int], str] = {}
    for core in range(count):
        own = [i for i in range(len(dtypes)) if parts[i].is_on(core)]
        if own:
            name = nd.add(
                nodes,
                node.op,
                f"{node.name}/_core_{core}",
                node.input,
                dtypes=[dtypes[i] for i in own],
                shapes=[_tile_shape(tf.TensorShape(shapes[i]), parts[i], core) for i in own],
            )
            nodes[name].device = f"/device:TPU_REPLICATED_CORE:{core}"
            received |= {(i, core): nd.output(name, port) for port, i in enumerate(own)}
    whole = []
    for index, (part, dtype) in enumerate(zip(parts, dtypes, strict=False)):
        pieces = [received[index, core] for core in part.cores or [0]]
        whole.append(_stitched(nodes, f"{node.name}/_{index}", pieces, part.tiles, dtype))
    nd.add(nodes, "IdentityN", node.name, [*whole, *map(nd.after, received.values())], T=dtypes)
    nodes[node.name].attr[nd.SHAPES_ATTR].list.shape.extend(shapes)


def _tile_shape(shape: tf.TensorShape, part: shardings.Sharding, core: int) -> tf.TensorShape:
    """Returns the shape of a core's tile.

    Tiles are rounded up, so the last ones may be short or empty.
    """
    if not (part.tiles and part.cores):
        return shape
    sizes, place = [], part.cores.index(core)
    for size, tiles in reversed(list(zip(shape.as_list(), part.tiles, strict=True))):
        place, index = divmod(place, tiles)
        full = math.ceil(size / tiles)
        sizes.append(max(0, min(full, size - index * full)))
    return tf.TensorShape(sizes[::-1])


def _stitched(
    nodes: nd.Nodes, scope: str, pieces: list[str], tiles: list[int], dtype: tf.DType
) -> str:
    """Concatenates tiles that come in row-major order, and returns the whole tensor."""
    for axis, count in reversed(list(enumerate(tiles))):
        if count > 1:
            along = nd.add_constant(nodes, f"{scope}/axis_{axis}", axis, beside=pieces[0])
            pieces = [
                nd.add(
                    nodes,
                    "ConcatV2",
                    f"{along}/{i}",
                    [*pieces[i : i + count], along],
                    T=dtype,
                    N=count,
                )
                for i in range(0, len(pieces), count)
            ]
    return pieces[0]
