"""Reads and writes rows of an embedding table, whose parts are the host's variables."""

import dataclasses
import functools
from typing import Any

import tensorflow as tf

from estimator_kit.tpu import nodes as nd

_raw = tf.raw_ops


@dataclasses.dataclass(frozen=True)
class Table:
    """One embedding table and its optimizer's slots, each split among the hosts."""

    descriptor: Any
    shards: list[list[nd.Node]]
    """For each host, the variable of the weights and then one for each slot."""
    is_modular: bool
    """Whether ids take turns at the hosts. Otherwise each host has a range of them."""

    def read(self, ids: tf.Tensor, slot: int = 0) -> tf.Tensor:
        """Returns the rows with these ids. Slot 0 is the weights."""
        rows, places = self._by_shard(ids)
        parts = [_gather(shard[slot], x) for shard, x in zip(self.shards, rows, strict=True)]
        return tf.dynamic_stitch(places, parts) if len(parts) > 1 else parts[0]

    def write(self, ids: tf.Tensor, slot: int, values: tf.Tensor) -> list[tf.Operation]:
        """Returns the ops that overwrite the rows with these ids. Slot 0 is the weights."""
        rows, places = self._by_shard(ids)
        parts = [tf.gather(values, each) for each in places] if places else [values]
        return [
            _scatter(shard[slot], *each)
            for shard, *each in zip(self.shards, rows, parts, strict=True)
        ]

    def _by_shard(self, ids: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        """Returns each shard's rows and, if there are several, their places in `ids`."""
        count = len(self.shards)
        if count == 1:
            return [ids], []
        if self.is_modular:
            owners, rows = tf.cast(ids % count, tf.int32), ids // count
        else:
            sizes = [shard[0].attr["shape"].shape.dim[0].size for shard in self.shards]
            starts = tf.cumsum(tf.constant(sizes, tf.int64), exclusive=True)
            owners = tf.searchsorted(starts, ids, "right") - 1
            rows = ids - tf.gather(starts, owners)
        split = functools.partial(tf.dynamic_partition, partitions=owners, num_partitions=count)
        return split(rows), split(tf.range(tf.size(ids)))


def _open(variable: nd.Node) -> tf.Tensor:
    """Makes a second op by the variable's shared name, which reaches it from inside any loop."""
    make = _raw.VarHandleOp if variable.op == "VarHandleOp" else _raw.VariableV2
    return make(
        dtype=tf.float32,
        shape=variable.attr["shape"].shape,
        container=nd.attr(variable, "container").s,
        shared_name=nd.attr(variable, "shared_name").s or variable.name,
    )


def _gather(variable: nd.Node, rows: tf.Tensor) -> tf.Tensor:
    if variable.op == "VarHandleOp":
        return _raw.ResourceGather(resource=_open(variable), indices=rows, dtype=tf.float32)
    return _raw.GatherV2(params=_open(variable), indices=rows, axis=0)


def _scatter(variable: nd.Node, rows: tf.Tensor, values: tf.Tensor) -> tf.Operation:
    if variable.op == "VarHandleOp":
        return _raw.ResourceScatterUpdate(resource=_open(variable), indices=rows, updates=values)
    return _raw.ScatterUpdate(ref=_open(variable), indices=rows, updates=values).op
