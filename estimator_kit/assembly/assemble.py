"""Builds the model_fn and the input_fns that the options name.

`model_fns` and `input_fns` are imported by name and only when needed, because a legacy project
may have modules of its own with those names.
"""

import dataclasses
import inspect
from collections.abc import Collection
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import (
    callbacks,
    data,
    defaults,
    leftovers,
    model,
    pretrained,
    references,
    table_recipe,
)
from estimator_kit.config.options import MODEL_GROUPS, OPTIONS, Options, check
from estimator_kit.config.options.data import InputOptions, SourceOptions
from estimator_kit.contract.built import BuiltInputFn, BuiltModelFn
from estimator_kit.contract.calling import name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import split_mask
from estimator_kit.job import wrappers
from estimator_kit.job.job import Job


def assemble(
    options: Options, start_is_from_own_config: bool = False, stated: Collection[str] = OPTIONS
) -> Job:
    """Returns the job, whose options have the defaults filled in that depend on the data.

    `stated` names the options that the user has set, if only to their defaults.
    """
    check(options, InputOptions, SourceOptions)
    if not options.model_fn:
        check(options, *MODEL_GROUPS)
    start = pretrained.find_model(options)
    if start and not (options.model or options.model_fn):
        options = dataclasses.replace(options, model=start.network)

    sources = data.open_sources(options, start)
    train_fn = data.input_fn(sources.train, options, training=True) if sources.train else None
    eval_fn = data.input_fn(sources.eval, options, training=False) if sources.eval else None
    # The built input_fn whose examples decide the defaults.
    example_fn = train_fn
    if not train_fn and not options.input_fn:
        example_fn = eval_fn  # Without training, the evaluation data shows the shapes as well.
    options, head_size = defaults.filled_in(options, example_fn, eval_fn)
    options = leftovers.unset(options)
    options = table_recipe.applied(options, train_fn, stated)
    own_train_fn, own_eval_fn = _users_input_fns(options)

    if options.model_fn:
        model_fn = references.resolve(options.model_fn, "--model-fn")
    else:
        if start:
            start = start.for_classes(sources.train.classes if sources.train else None)
        built_as = options if train_fn or own_train_fn else _without_warmup(options)
        model_fn = model.model_fn(built_as, example_fn or own_train_fn, head_size, start)
        if train_fn and eval_fn:
            _check_shapes(train_fn, eval_fn)

    if options.feature_columns:
        own_train_fn, own_eval_fn = (_for_columns(x, options) for x in (own_train_fn, own_eval_fn))
    if not isinstance(model_fn, BuiltModelFn):
        size = options.eval_batch_size or options.train_batch_size
        if train_fn:
            train_fn = train_fn.without_mask(size)
        if eval_fn and options.eval_steps != 0:
            eval_fn = eval_fn.without_mask(size)
    hooks, functions = callbacks.collect(options)
    return Job(
        model_fn,
        train_fn or own_train_fn,
        eval_fn or own_eval_fn,
        options,
        hooks,
        functions,
        start_is_from_own_config,
    )


def _without_warmup(options: Options) -> Options:
    """Returns the options for a model that only evaluates, without its training data.

    Counted in the epochs of other data, a decay might seem to end within the warm-up.
    """
    return dataclasses.replace(
        options, warmup_steps=None, warmup_proportion=None, warmup_start=None
    )


def _users_input_fns(options: Options) -> tuple[Any, Any]:
    """Returns the user's input_fns for training and for evaluation, or None for each.

    One that takes `mode` serves for both.
    """
    train_fn = references.resolve(options.input_fn, "--input-fn") if options.input_fn else None
    eval_fn = None
    if options.eval_input_fn:
        eval_fn = references.resolve(options.eval_input_fn, "--eval-input-fn")
    elif train_fn and "mode" in inspect.signature(train_fn).parameters:
        eval_fn = train_fn
    train_fn = wrappers.unwrapped(train_fn, "train", options)
    eval_fn = wrappers.unwrapped(eval_fn, "eval", options)
    only_trains = eval_fn is train_fn and isinstance(eval_fn, BuiltInputFn) and eval_fn.repeats
    if only_trains and not options.eval_input_fn:
        return train_fn, None
    return train_fn, eval_fn


def _for_columns(input_fn: Any, options: Options) -> Any:
    """Moves the work of `--feature-columns` into a user's input_fn."""
    if input_fn is None or isinstance(input_fn, BuiltInputFn):
        return input_fn
    return references.import_builder("input_fns").with_feature_columns(
        input_fn, data.feature_columns(options), sequence_length=options.sequence_length
    )


def _check_shapes(train_fn: BuiltInputFn, eval_fn: BuiltInputFn) -> None:
    trained, evaluated = (
        tf.nest.map_structure(lambda spec: f"{spec.dtype.name}{spec.shape}", _network_input(each))
        for each in (train_fn, eval_fn)
    )
    if trained != evaluated:
        raise UsageError(
            f"The examples in {name_of(train_fn)} are {trained}, but those in {name_of(eval_fn)} "
            f"are {evaluated}. Give data of one kind."
        )


def _network_input(input_fn: BuiltInputFn) -> Any:
    return split_mask(input_fn.example_specs()[0])[0]
