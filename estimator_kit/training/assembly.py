"""Builds the model_fn and the input_fns that the options name.

`model_fns` and `input_fns` are imported by name and only when needed, because a legacy project
may have modules of its own with those names.
"""

import inspect
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.config.options import ALTERNATIVES, Options
from estimator_kit.contract import InputFn, KitInput, ModelFn, UsageError, flag, name_of, split_mask
from estimator_kit.training import data, defaults, inputs, lookup, model_dir, parts
from estimator_kit.training.estimator import is_built_by_kit


class Job(NamedTuple):
    model_fn: ModelFn
    train_input_fn: InputFn
    eval_input_fn: InputFn | None
    options: Options


def assemble(options: Options) -> Job:
    """The job's options have the defaults filled in that depend on the data."""
    for pair in ALTERNATIVES:
        if all(getattr(options, name) for name in pair):
            raise UsageError(f"Give {flag(pair[0])} or {flag(pair[1])}, not both.")
    model_dir.check_usable(options.model_dir)
    sources = data.open_sources(options)
    train_fn = sources.train and data.input_fn(sources.train, options, training=True)
    eval_fn = sources.eval and data.input_fn(sources.eval, options, training=False)
    options, head_size = defaults.filled_in(options, sources.train, train_fn)
    own_train_fn: Any = options.input_fn and lookup.users(options.input_fn, "--input-fn")
    if options.model_fn:
        model_fn = lookup.users(options.model_fn, "--model-fn")
    else:
        model_fn = parts.model_fn(options, train_fn or own_train_fn, head_size)
    if not options.model_fn and train_fn and eval_fn:
        _check_shapes(train_fn, eval_fn)
    if not is_built_by_kit(model_fn):
        train_fn, eval_fn = (each and data.unmasked(each, options) for each in (train_fn, eval_fn))

    train_fn = train_fn or own_train_fn
    if options.eval_input_fn:
        eval_fn = lookup.users(options.eval_input_fn, "--eval-input-fn")
    elif options.input_fn and not eval_fn and _depends_on_mode(train_fn):
        eval_fn = train_fn
    if (
        options.plateau_patience
        and not options.model_fn
        and (not eval_fn or options.eval_steps == 0)
    ):
        raise UsageError("--plateau-patience needs evaluations. Give --eval-data.")
    return Job(model_fn, train_fn, eval_fn, options)


def _depends_on_mode(input_fn: InputFn) -> bool:
    takes_mode = "mode" in inspect.signature(input_fn).parameters
    return takes_mode and not getattr(input_fn, "repeats", False)


def _check_shapes(train_fn: KitInput, eval_fn: KitInput) -> None:
    trained, evaluated = (
        tf.nest.map_structure(lambda spec: f"{spec.dtype.name}{spec.shape}", _network_input(each))
        for each in (train_fn, eval_fn)
    )
    if trained != evaluated:
        raise UsageError(
            f"The examples in {name_of(train_fn)} are {trained}, but those in {name_of(eval_fn)} "
            f"are {evaluated}. Give data of one kind."
        )


def _network_input(input_fn: KitInput) -> Any:
    return split_mask(inputs.example_specs(input_fn)[0])[0]
