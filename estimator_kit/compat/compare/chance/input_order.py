"""Makes an input give its examples in the same order on both sides.

Shuffles get fixed seeds, and what would run in parallel runs in turn. That also fixes which example
meets which random numbers.
"""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

from ..patching import by_name, declare, wrap
from . import seeds

_SHUFFLES = declare(
    "python.ops.gen_dataset_ops:shuffle_and_repeat_dataset,shuffle_dataset,shuffle_dataset_v2,"
    "shuffle_dataset_v3",
    "Shuffles in the same order in every release",
)
_IN_TURN = "Has an input work on one example at a time, and keep their order"
_PARALLEL = [
    declare(
        "python.ops.gen_dataset_ops:parallel_batch_dataset,parallel_interleave_dataset_v2,"
        "parallel_interleave_dataset_v3,parallel_interleave_dataset_v4,interleave_dataset,"
        "parallel_map_dataset,parallel_map_dataset_v2",
        _IN_TURN,
    ),
    declare(
        "python.ops.gen_experimental_dataset_ops:legacy_parallel_interleave_dataset_v2,"
        "map_and_batch_dataset,parallel_interleave_dataset,parse_example_dataset,"
        "parse_example_dataset_v2",
        _IN_TURN,
    ),
]
_COUNTS = declare(
    "python.ops.gen_dataset_ops:repeat_dataset,take_dataset", "Notes how long an input is"
)
_QUEUE = declare(
    "python.ops.gen_data_flow_ops:random_shuffle_queue_v2",
    "Keeps the examples in order, as its shuffle depends on the speed of threads",
)
_SETTINGS = {
    "num_parallel_calls": 1,
    "sloppy": False,
    "deterministic": "true",
    "use_unbounded_threadpool": False,
}
_AUTOTUNE = -1
_CYCLE_LENGTH = 4  # In place of the machine's number of cores.

_noted: list[list[list[Any]]] = []


def apply_patches() -> None:
    """Makes all inputs repeatable from now on."""
    wrap(_SHUFFLES, _shuffle)
    for target in _PARALLEL:
        wrap(target, _in_turn)
    wrap(_COUNTS, _note_count)
    wrap(_QUEUE, _queue_in_order)


@contextlib.contextmanager
def building_an_input() -> Iterator[list[list[Any]]]:
    """Yields a list that gets what the block's first batches cannot show, such as `["repeat", 3]`.

    After the block, each queue has one thread where it had several that do the same.
    """
    _noted.append([])
    try:
        yield _noted[-1]
    finally:
        _noted.pop()
    for runner in tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS):
        if hasattr(runner, "_feed_fns"):
            del runner._enqueue_ops[1:], runner._feed_fns[1:]
        runner._enqueue_ops[:] = {_work_of(op): op for op in runner._enqueue_ops}.values()


def _work_of(enqueue: Any) -> tuple[Any, ...]:
    """Returns what is the same for two ops that put the same tensors into the same queue."""
    op = tf.get_default_graph().as_graph_element(enqueue)
    op = getattr(op, "op", op)
    return (op.type, *(each.name for each in (*op.inputs, *op.control_inputs)))


def _note(kind: str, value: Any) -> None:
    if _noted:
        known = tf.get_static_value(tf.convert_to_tensor(value))
        _noted[-1].append([kind, None if known is None else known.item()])


def _shuffle(real: Any, *args: Any, **kwargs: Any) -> Any:
    """Builds the one kind of shuffle that all releases agree on, with one order for all epochs."""
    ops = importlib.import_module("tensorflow.python.ops.gen_dataset_ops")
    given = by_name(real, args, kwargs)
    structure = {name: given[name] for name in ("output_types", "output_shapes")}
    # An order that is the same in each epoch is another order.
    second_seed = 1 if given.get("reshuffle_each_iteration") is False else 2
    shuffled = ops.shuffle_dataset.__wrapped__(
        given["input_dataset"],
        given["buffer_size"],
        seeds.next_seed("shuffle"),
        second_seed,
        reshuffle_each_iteration=False,
        **structure,
    )
    # With nothing between them, TensorFlow fuses a shuffle and a repeat, each release in its way.
    shuffled = ops.take_dataset.__wrapped__(shuffled, 2**62, **structure)
    return (
        ops.repeat_dataset(shuffled, given["count"], **structure) if "count" in given else shuffled
    )


def _in_turn(real: Any, *args: Any, **kwargs: Any) -> Any:
    given = by_name(real, args, kwargs)
    given.update({name: value for name, value in _SETTINGS.items() if name in given})
    if "cycle_length" in given:
        length = tf.convert_to_tensor(given["cycle_length"], tf.int64)
        if tf.get_static_value(length) == _AUTOTUNE:
            given["cycle_length"] = _CYCLE_LENGTH
    return real(**given)


def _note_count(real: Any, *args: Any, **kwargs: Any) -> Any:
    _note(real.__name__.partition("_")[0], by_name(real, args, kwargs)["count"])
    return real(*args, **kwargs)


def _queue_in_order(real: Any, *args: Any, **kwargs: Any) -> Any:
    given = by_name(real, args, kwargs)
    _note("shuffling queue", given["min_after_dequeue"])
    del given["min_after_dequeue"], given["seed"], given["seed2"]
    return importlib.import_module("tensorflow.python.ops.gen_data_flow_ops").fifo_queue_v2(**given)
