"""Makes tables of embeddings, and marks them for sparse updates."""

import re
import weakref
import zlib

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract.errors import UsageError
from model_fns import guards

_v1 = tf.compat.v1

_TABLE = "sparse_rows"

_tables: weakref.WeakKeyDictionary[tf.Graph, set[str]] = weakref.WeakKeyDictionary()
"""The tables of each graph by name, which is the same for every replica's copy."""


def embed(ids: tf.Tensor, name: str, count: int, size: int, *, stddev: float = 0.05) -> tf.Tensor:
    """Returns `size` float32 numbers for each id, from a table that gets sparse updates.

    Args:
        ids: whole numbers from 0 to `count - 1`, of any shape.
        name: the table's name within the variable scope. It may hold any characters.
        count: the table's number of rows.
        size: the length of a row.
        stddev: the spread of the initial values.
    """
    if not ids.dtype.is_integer:
        raise UsageError(f"The ids of {name!r} are {ids.dtype.name}. Give whole numbers.")
    if count < 1 or size < 1:
        raise UsageError(f"The table {name!r} would be {count} by {size}. Make both at least 1.")
    with _v1.variable_scope(_scope_name(name)) as scope:
        # An op's default seed counts the ops before it, which differ from device to device.
        seed = None if _v1.get_default_graph().seed is None else zlib.crc32(scope.name.encode())
        start = _v1.random_normal_initializer(0, stddev, seed) if stddev else _v1.zeros_initializer
        table = _v1.get_variable(_TABLE, [count, size], tf.float32, start)
    mark_as_table(table)
    return rows_of(table, ids, name)


def mark_as_table(table: tf.Variable) -> None:
    """Gives a variable that is only gathered from sparse updates."""
    _tables.setdefault(_outermost_graph(), set()).add(replicas.name_of(table))


def rows_of(table: tf.Variable, ids: tf.Tensor, name: str) -> tf.Tensor:
    """Returns the ids' rows, and fails the step on an unknown one. Errors call them `name`."""
    count = table.shape[0]
    # A TPU's gather would take the nearest row for an unknown id, and say nothing.
    wide = ids if ids.dtype == tf.int64 else tf.cast(ids, tf.int32)
    known = tf.clip_by_value(wide, 0, count - 1)
    problem = f"{name!r} has an id outside 0 to {count - 1}. Correct it, or raise its count."
    guard = guards.ones_where(tf.equal(known, wide), problem)
    return guard[..., None] * tf.gather(table, tf.cast(known, tf.int32))


def is_table(variable: tf.Variable) -> bool:
    """Returns whether `mark_as_table` has had this variable."""
    return replicas.name_of(variable) in _tables.get(_outermost_graph(), ())


def _outermost_graph() -> tf.Graph:
    graph = _v1.get_default_graph()
    while getattr(graph, "outer_graph", None) is not None:
        graph = graph.outer_graph
    return graph


def _scope_name(name: str) -> str:
    """Spells a name in the characters that TensorFlow allows, and no two names alike."""

    def escaped(found: re.Match[str]) -> str:
        return ".." if found[0] == "+" else f".{ord(found[0]):x}."

    return re.sub(r"^[_/-]|/$|(?<=/)/|[^A-Za-z0-9_/-]", escaped, name)
