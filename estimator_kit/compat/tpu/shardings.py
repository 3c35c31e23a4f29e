"""Reads XLA's sharding annotations."""

from typing import Any, NamedTuple

from tensorflow.compiler.xla import xla_data_pb2

ATTR = "_XlaSharding"

_Proto: Any = xla_data_pb2.OpSharding


class Sharding(NamedTuple):
    """How one tensor is spread over the logical cores of a replica."""

    cores: list[int] | None
    """The logical core of each tile, in row-major order. None if all cores have the whole."""
    tiles: list[int]
    """How many there are along each axis. Empty unless the tensor is split."""

    def is_on(self, core: int) -> bool:
        """Returns whether a logical core has the tensor, or a tile of it."""
        return self.cores is None or core in self.cores


def parse(annotation: bytes) -> list[Sharding]:
    """Returns the sharding of each of a node's outputs, from a serialized OpSharding."""
    proto = _Proto.FromString(annotation)
    return list(map(_read, proto.tuple_shardings if proto.type == _Proto.TUPLE else [proto]))


def _read(proto: Any) -> Sharding:
    cores = list(proto.tile_assignment_devices) or None
    is_tiled = proto.type == _Proto.OTHER
    return Sharding(cores, list(proto.tile_assignment_dimensions) if is_tiled else [])
