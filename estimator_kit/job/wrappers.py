"""Sees through a `functools.partial` or a lambda that only passes on to a built input_fn."""

import contextlib
import functools
import inspect
import re
from typing import Any

import tensorflow as tf

from estimator_kit.config.options import Options, as_params
from estimator_kit.contract.built import BuiltInputFn, recording_input_calls
from estimator_kit.contract.calling import InputFn, call_with_accepted

# These choose among a Dataset's batches, or buffer them, and change none.
_KEEPS_BATCHES = re.compile(
    r"(Prefetch|Take|Skip|Repeat|Shuffle|Cache|Options|Filter|Shard)Dataset(V\d)?"
)


def unwrapped(input_fn: InputFn | None, mode: str, options: Options) -> InputFn | None:
    """Returns the built input_fn whose batches `input_fn` hands on unchanged, or else itself."""
    # Any other function is spared the trial call, which may be slow or have effects.
    if (
        input_fn is None
        or isinstance(input_fn, BuiltInputFn)
        or not _refers_to_built_input_fn(input_fn)
    ):
        return input_fn
    params = _params(options, mode)
    # One that fails here does so again in the run, which explains it.
    with contextlib.suppress(Exception), tf.Graph().as_default(), recording_input_calls() as calls:
        dataset = call_with_accepted(input_fn, params=params, mode=mode)
        (call,) = calls
        is_alike = call.batch_size == params["batch_size"] and call.mode in (None, mode)
        if call.dataset is dataset and is_alike:
            return call.input_fn
    return input_fn


def with_the_same_features(input_fn: InputFn, options: Options) -> BuiltInputFn | None:
    """Returns the built input_fn among whose batches `input_fn` only chooses, as `take` does."""
    mode = tf.estimator.ModeKeys.TRAIN
    with contextlib.suppress(Exception), tf.Graph().as_default(), recording_input_calls() as calls:
        dataset = call_with_accepted(input_fn, params=_params(options, mode), mode=mode)
        op = tf.data.experimental.to_variant(dataset).op
        built = {tf.data.experimental.to_variant(call.dataset).op: call for call in calls}
        while op not in built and _KEEPS_BATCHES.fullmatch(op.type):
            op = op.inputs[0].op
        if op in built:
            return built[op].input_fn
    return None


def _params(options: Options, mode: str) -> dict[str, Any]:
    eval_size = options.eval_batch_size if mode == tf.estimator.ModeKeys.EVAL else None
    size = eval_size or options.train_batch_size
    return as_params(options) | {"batch_size": size, "use_tpu": False}


def _refers_to_built_input_fn(value: Any) -> bool:
    """Returns whether it is a built input_fn, or a function or partial that holds or names one."""
    if isinstance(value, functools.partial):
        parts = value.func, *value.args, *value.keywords.values()
        return any(map(_refers_to_built_input_fn, parts))
    if not inspect.isfunction(value):
        return isinstance(value, BuiltInputFn)
    with contextlib.suppress(ValueError):  # It closes over a variable that has no value yet.
        names = inspect.getclosurevars(value)
        variables = {**names.globals, **names.nonlocals}
        reachable = [*variables.values(), *(value.__defaults__ or ())]
        return any(isinstance(each, BuiltInputFn) for each in reachable)
    return False
