"""Which variables a saver stands for, and under what names. A Saver does not tell."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf
from google.protobuf import message
from tensorflow.core.framework import variable_pb2

_v1 = tf.compat.v1


class Saved(NamedTuple):
    """One tensor of a checkpoint. The slices of a partitioned variable are saved as one."""

    shape: list[int] | None
    parts: list[tuple[tf.Variable, tuple[slice, ...]]]


def by_saved_name(variables: Iterable[Any]) -> dict[str, Saved]:
    """Groups variables by their names in a checkpoint, and skips what is no variable."""
    groups: dict[str, list[Any]] = {}
    for variable in filter(_is_variable, variables):
        part = variable._save_slice_info
        groups.setdefault(part.full_name if part else variable.op.name, []).append(variable)
    return {name: _saved(group) for name, group in groups.items()}


def restored_by(scaffold: Any) -> dict[str, Saved]:
    """Returns what the scaffold's saver restores, or else the graph's, or else a default one.

    It is empty for a saver of another kind, such as a `tf.train.Checkpoint`.
    """
    saver = getattr(scaffold, "saver", None)
    if not saver:
        saver = next(iter(_v1.get_collection(_v1.GraphKeys.SAVERS)), None)
    if saver is not None and not isinstance(saver, _v1.train.Saver):
        return {}
    chosen = None if saver is None else saver._var_list
    if chosen is None:
        return by_saved_name(_v1.global_variables())
    if not isinstance(chosen, Mapping):
        return by_saved_name(chosen)
    groups = {name: tf.nest.flatten(each) for name, each in chosen.items()}
    return {name: _saved(group) for name, group in groups.items() if _is_variable(group[0])}


def _is_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable)


def _saved(group: list[Any]) -> Saved:
    first = group[0]._save_slice_info
    if first is None:
        shape = group[0].shape
        return Saved(shape.as_list() if shape.is_fully_defined() else None, [(group[0], ())])

    def slices(part: Any) -> tuple[slice, ...]:
        extents = zip(part.var_offset, part.var_shape, strict=True)
        return tuple(slice(start, start + size) for start, size in extents)

    return Saved(list(first.full_shape), [(x, slices(x._save_slice_info)) for x in group])


def trainable_in(meta_graph: bytes | None) -> set[str]:
    """Returns the saved names of a `.meta` file's trainable variables.

    There are none if the file is missing or damaged.
    """
    try:
        collections = _v1.MetaGraphDef.FromString(meta_graph or b"").collection_def
        listed = collections[_v1.GraphKeys.TRAINABLE_VARIABLES].bytes_list.value
        variables = [variable_pb2.VariableDef.FromString(each) for each in listed]
    except message.DecodeError:
        return set()
    return {
        x.save_slice_info_def.full_name or x.variable_name.rpartition(":")[0] for x in variables
    }
