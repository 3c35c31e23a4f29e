"""Builds input_fns from the data flags."""

import os
import re
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.assembly import labels, references
from estimator_kit.config.options import GROUPS, Options, as_params
from estimator_kit.config.options.data import SourceOptions
from estimator_kit.console import say
from estimator_kit.contract import parts
from estimator_kit.contract.built import BuiltInputFn, DataSource
from estimator_kit.contract.calling import call_with_accepted
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.job import model_dir
from estimator_kit.pretrained.model import Pretrained

DEFAULT_CLASSES = 10

_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*")


class Sources(NamedTuple):
    """The data to train on and the data to evaluate on."""

    train: DataSource | None
    eval: DataSource | None


def open_sources(options: Options, pretrained: Pretrained | None) -> Sources:
    """Opens the data that the mode needs. Without any data flag, it generates images."""
    if not options.train_data and not options.eval_data:
        _refuse_unused(options)
    stored = model_dir.fitted_state_file(options.model_dir)
    evaluates_a_stored_run = options.mode == "eval" and options.eval_data and stored
    if evaluates_a_stored_run and not _needs_training_data(options):
        return Sources(None, _open(options.eval_data, "eval", options, stored))
    if options.train_data or options.input_fn:
        fraction = _eval_fraction(options, stored)
        train = _open(options.train_data, "train", options, stored, pretrained, fraction)
        if options.mode in ("train", "export"):
            return Sources(train, None)
        if options.eval_data or options.eval_input_fn or not fraction:
            return Sources(train, _open(options.eval_data, "eval", options, like=train))
        return Sources(train, _open(options.train_data, "eval", options, train, fraction=fraction))
    if options.eval_data or options.eval_input_fn:
        raise UsageError("There is data to evaluate on, but none to train on. Give --train-data.")
    if options.feature_columns:
        raise UsageError("--feature-columns is for --train-data or --input-fn. Give one of them.")
    generate = references.import_builder("input_fns.sources.generated").generated_images
    classes = options.num_classes or DEFAULT_CLASSES
    return Sources(generate(classes, True, options.limit), generate(classes, False, options.limit))


def path_or_function(spec: str, given_as: str) -> Any:
    """Returns the function that `module:attr` names, and a path as it is."""
    is_function = _FUNCTION.fullmatch(spec) and not os.path.exists(spec)
    return references.resolve(spec, given_as) if is_function else spec


def feature_columns(options: Options) -> Any:
    """Returns the columns that `--feature-columns` names, or that its function returns."""
    if not options.feature_columns:
        return None
    with tf.Graph().as_default():  # Shared embeddings cannot be made eagerly.
        found = references.resolve(options.feature_columns, "--feature-columns", must_call=False)
        return call_with_accepted(found, params=as_params(options)) if callable(found) else found


def input_fn(source: DataSource, options: Options, training: bool) -> BuiltInputFn:
    """Builds the input_fn that reads a source as the options say."""
    input_fns = references.import_builder("input_fns")
    preprocess = None
    if options.preprocess:
        preprocess = references.resolve(options.preprocess, "--preprocess")
    return input_fns.input_fn_builder(
        source,
        training=training,
        shuffle_buffer=options.shuffle_buffer,
        preprocess=preprocess,
        augment=options.augment,
    )


def _eval_fraction(options: Options, stored: str | None) -> float | None:
    """Returns the share to hold out. A stored run keeps its own, even without the flag."""
    if options.eval_fraction is not None and options.eval_input_fn:
        raise UsageError("Give --eval-input-fn or --eval-fraction, not both.")
    if options.eval_fraction is not None or not stored or not options.train_data:
        return options.eval_fraction
    state = references.import_builder("input_fns.base.fitted_state").FittedState.load(stored)
    if fraction := state.settings.get("eval_fraction"):
        say(f"Holding out {fraction:g} of the data as before, since --eval-fraction is not given")
    return fraction


def _needs_training_data(options: Options) -> bool:
    """Returns whether an evaluation must open the training data.

    It need not where the run's config.yaml has all that was learned from it: the network, the head
    and the head's size.
    """
    is_sized = options.num_classes or (
        options.head in parts.HEADS and parts.HEADS[options.head].size != "classes"
    )
    if choices := labels.by_label(options.head):
        is_sized = all(each.classes or not each.counts_classes for each in choices.values())
    is_known = options.model_fn or (options.model and options.head and is_sized)
    return bool(options.eval_on_train or options.input_fn or not is_known)


def _refuse_unused(options: Options) -> None:
    """Refuses the data flags that mean nothing without `--train-data` or `--eval-data`."""
    unused = list(GROUPS[SourceOptions])
    if options.input_fn:  # Generated images can use these.
        unused += ["limit", "preprocess", "augment", "shuffle_buffer"]
    if options.input_fn and options.feature_columns:
        unused.remove("sequence_length")
    for name in unused:
        if getattr(options, name):
            raise UsageError(f"{flag(name)} is for --train-data and --eval-data. Give one of them.")


def _open(
    spec: str | None,
    split: str,
    options: Options,
    like: Any,
    pretrained: Pretrained | None = None,
    fraction: float | None = None,
) -> DataSource | None:
    if not spec:
        return None
    return references.import_builder("input_fns").open_source(
        path_or_function(spec, f"--{split}-data"),
        like=like,
        split=split,
        eval_fraction=fraction,
        limit=options.limit,
        pretrained=pretrained,
        feature_columns=feature_columns(options),
        **{name: getattr(options, name) for name in GROUPS[SourceOptions]},
    )
