"""Builds the model_fn and the input_fns that the options name.

`model_fns` and `input_fns` are imported by name and only when needed, because a legacy project
may have modules of its own with those names.
"""

import dataclasses
import inspect
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.config.options import ALTERNATIVES, Options
from estimator_kit.contract import InputFn, KitInput, ModelFn, UsageError, flag, name_of, split_mask
from estimator_kit.training import data, inputs, lookup, model_dir
from estimator_kit.training.estimator import is_built_by_kit

_SMALLEST_IMAGE = 14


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
    options = dataclasses.replace(
        options,
        model=None if options.model_fn else options.model or _default_network(train_fn),
        num_classes=options.num_classes
        or (data.num_classes(sources.train) if sources.train else data.DEFAULT_CLASSES),
    )
    model_fn = _model_fn(options)
    if not options.model_fn and train_fn and eval_fn:
        _check_shapes(train_fn, eval_fn)
    if not is_built_by_kit(model_fn):
        train_fn, eval_fn = (each and data.unmasked(each, options) for each in (train_fn, eval_fn))

    if options.input_fn:
        train_fn = lookup.users(options.input_fn, "--input-fn")
    if options.eval_input_fn:
        eval_fn = lookup.users(options.eval_input_fn, "--eval-input-fn")
    elif options.input_fn and not eval_fn and _depends_on_mode(train_fn):
        eval_fn = train_fn
    return Job(model_fn, train_fn, eval_fn, options)


def _depends_on_mode(input_fn: InputFn) -> bool:
    takes_mode = "mode" in inspect.signature(input_fn).parameters
    return takes_mode and not getattr(input_fn, "repeats", False)


def _default_network(train_fn: KitInput | None) -> str:
    if train_fn is None:
        return "template_cnn"
    shapes = [spec.shape for spec in tf.nest.flatten(_network_input(train_fn))]
    is_image = len(shapes) == 1 and shapes[0].rank in (2, 3)
    return "template_cnn" if is_image and min(shapes[0][:2]) >= _SMALLEST_IMAGE else "mlp"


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


def _model_fn(options: Options) -> ModelFn:
    if options.model_fn:
        return lookup.users(options.model_fn, "--model-fn")
    assert options.model
    model_fns = lookup.ours("model_fns")
    if ":" in options.model:
        network = lookup.users(options.model, "--model")
    else:
        network = lookup.built_in(model_fns.networks, options.model, "--model")
    optimizer = lookup.built_in(model_fns.optimizers, options.optimizer, "--optimizer")
    head = model_fns.Classification(options.num_classes)
    return model_fns.model_fn_builder(network, head, optimizer(options.learning_rate))
