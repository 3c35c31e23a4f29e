"""Sees through a `functools.partial` or a lambda that only passes on to a built input_fn."""

import contextlib
import functools
import inspect
from typing import Any

import tensorflow as tf

from estimator_kit.common.built import BuiltInputFn, recording_input_calls
from estimator_kit.config.options import Options, as_params
from estimator_kit.contract import InputFn, call_with_accepted


def unwrapped(input_fn: InputFn | None, mode: str, options: Options) -> InputFn | None:
    """Returns the built input_fn whose batches `input_fn` hands on unchanged, or else itself."""
    # Any other function is spared the trial call, which may be slow or have effects.
    if input_fn is None or isinstance(input_fn, BuiltInputFn) or not _mentions_one(input_fn):
        return input_fn
    eval_size = options.eval_batch_size if mode == tf.estimator.ModeKeys.EVAL else None
    size = eval_size or options.train_batch_size
    params = as_params(options) | {"batch_size": size, "use_tpu": False}
    # One that fails here does so again in the run, which explains it.
    with contextlib.suppress(Exception), tf.Graph().as_default(), recording_input_calls() as calls:
        dataset = call_with_accepted(input_fn, params=params, mode=mode)
        (call,) = calls
        if call.dataset is dataset and call.batch_size == size and call.mode in (None, mode):
            return call.input_fn
    return input_fn


def _mentions_one(value: Any) -> bool:
    if isinstance(value, functools.partial):
        return any(map(_mentions_one, (value.func, *value.args, *value.keywords.values())))
    if not inspect.isfunction(value):
        return isinstance(value, BuiltInputFn)
    with contextlib.suppress(ValueError):  # It closes over a variable that has no value yet.
        names = inspect.getclosurevars(value)
        reachable = [*{**names.globals, **names.nonlocals}.values(), *(value.__defaults__ or ())]
        return any(isinstance(each, BuiltInputFn) for each in reachable)
    return False
