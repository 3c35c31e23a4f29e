"""Refuses a graph that this process has no memory to run, and names the flags that shrink it."""

import logging
import os
import sys

import tensorflow as tf

from estimator_kit.compat.driver import step_memory
from estimator_kit.compat.driver.program import Program
from estimator_kit.config.options import Options
from estimator_kit.contract.built import BuiltInputFn, BuiltModelFn
from estimator_kit.contract.calling import InputFn, ModelFn
from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX
from estimator_kit.process import memory
from estimator_kit.topology import address_syntax

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_USUAL_EXCESS = 3
"""A run's real peak is up to about this many times the lower bound."""


def check(
    program: Program, model_fn: ModelFn, input_fn: InputFn, options: Options, *, training: bool
) -> None:
    """Raises UsageError if the program cannot fit in the host's memory.

    It warns of one that may not fit. What an accelerator or another machine holds does not count.
    """
    kind = address_syntax.kind(program.master)
    if program.on_tpu and kind == "grpc":
        return  # The worker also reads the input.
    batch = step_memory.largest_batch(program.graph)
    variables, step = [], batch
    if _computes_on_the_host(program):
        variables = _own_variables(program.graph)
        if kind != "pjrt":  # XLA plans a step's memory in its own way.
            step = max(step, step_memory.least_bytes(program.graph, program.work))
    weights = memory.bytes_of(variables)
    copies = step_memory.copied_when_saved(variables) if training else 0
    most_waiting = batch * _batches_ahead(input_fn, options, training)
    # Batches pile up only behind a network that is slower than the input, which a light one is not.
    waiting = min(most_waiting, step - batch)

    if weights + copies > step + most_waiting:
        advice = _advice_on_weights(variables, model_fn, input_fn)
    else:
        advice = _advice_on_batches(model_fn, input_fn, training)
    if options.cache:
        advice += " Leaving out --cache also makes room."
    activity = "training" if training else "evaluation"
    purpose = (
        f"{activity} with {memory.in_units(weights)} of variables and "
        f"{memory.in_units(step + waiting)} of batches and activations"
    )
    needed = weights + waiting + max(step, copies)
    threads = _threads_to_start()
    memory.require(needed, purpose, advice, threads)
    likely = _USUAL_EXCESS * needed + most_waiting
    room = memory.available(new_threads=threads)
    if likely > room.size:
        _logger.warning(
            "Memory may run out in %s. That takes at least %s and perhaps %s, and %s. %s",
            purpose,
            memory.in_units(needed),
            memory.in_units(likely),
            room,
            advice,
        )


def _threads_to_start() -> int:
    """Returns about how many threads a session and its input add.

    TensorFlow aborts the process if one of them cannot start.
    """
    return 8 + 2 * len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0


def _computes_on_the_host(program: Program) -> bool:
    kind = address_syntax.kind(program.master)
    if kind == "pjrt":
        return address_syntax.pjrt_platform_and_count(program.master)[0] == "cpu"
    if program.on_tpu and kind != "virtual":
        return False
    return not tf.config.get_visible_devices("GPU")


def _batches_ahead(input_fn: InputFn, options: Options, training: bool) -> int:
    """Returns how many batches the input may hold ready beside the one in use."""
    if not isinstance(input_fn, BuiltInputFn):
        return 0
    if training:
        return input_fn.batches_ahead
    batch_size = options.eval_batch_size or options.train_batch_size
    return min(input_fn.batches_ahead, (input_fn.epoch_size - 1) // batch_size)


def _own_variables(graph: tf.Graph) -> list[tf.Variable]:
    """Returns the variables that are not on a parameter server."""
    keys = _v1.GraphKeys.GLOBAL_VARIABLES, _v1.GraphKeys.LOCAL_VARIABLES
    by_name = {each.name: each for key in keys for each in graph.get_collection(key)}
    return [each for each in by_name.values() if "/job:ps" not in each.device]


def _advice_on_weights(variables: list[tf.Variable], model_fn: ModelFn, input_fn: InputFn) -> str:
    largest = max(variables, key=lambda each: memory.bytes_of([each]))
    name = largest.name.removesuffix(":0")
    shape = "x".join(map(str, largest.shape))
    features = input_fn.id_counts if isinstance(input_fn, BuiltInputFn) else {}
    tables = [each for each, rows in features.items() if largest.shape[:1] == [rows]]
    if not isinstance(model_fn, BuiltModelFn):
        fix = "Make the model smaller."
    elif tables and tables[0].startswith(ID_PREFIX):
        fix = "Give a smaller N in --id-columns or --list-columns, or a lower --embedding-size."
    elif tables and tables[0].startswith(CROSS_PREFIX):
        fix = "Give a smaller N in --crosses."
    elif tables:
        fix = "Lower --vocabulary-size or --embedding-size."
    elif _has_large_images(input_fn):
        fix = f"{memory.RESIZE_ADVICE}, or a smaller --model."
    else:
        fix = "Give a smaller --model, or check --num-classes."
    return f"The largest variable is {name}, of {shape}. {fix}"


def _advice_on_batches(model_fn: ModelFn, input_fn: InputFn, training: bool) -> str:
    size_flag = "--train-batch-size" if training else "--eval-batch-size"
    if _has_large_images(input_fn):
        return f"{memory.RESIZE_ADVICE}, or a lower {size_flag}."
    advice = f"Lower {size_flag}"
    if isinstance(input_fn, BuiltInputFn) and _has_sequences(input_fn):
        advice += " or --sequence-length"
    if training and isinstance(model_fn, BuiltModelFn):
        advice += ", or run each batch in parts with --microbatches"
    return f"{advice}."


def _has_large_images(input_fn: InputFn) -> bool:
    if not isinstance(input_fn, BuiltInputFn):
        return False
    features = tf.nest.flatten(input_fn.example_specs()[0])
    return memory.has_large_images(each.shape for each in features)


def _has_sequences(input_fn: BuiltInputFn) -> bool:
    features = tf.nest.flatten(input_fn.example_specs()[0])
    return any(each.shape.rank == 1 and each.dtype.is_integer for each in features)
