"""Chooses the head, its size and the network that suit the training data."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import codings, whole_numbers
from estimator_kit.assembly import labels as several
from estimator_kit.assembly.data import DEFAULT_CLASSES
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.contract import parts
from estimator_kit.contract.built import BuiltInputFn, DataSource
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS, split_mask
from estimator_kit.contract.labels import LabelCoding
from estimator_kit.job import input_checks
from estimator_kit.storage import checkpoints

_logger = logging.getLogger(__name__)

_SMALLEST_IMAGE = 14
_IGNORED_PIXEL = 255

HeadSize = int | dict[str, several.Choice]
"""The size of a lone head, or the head and size of each of several labels."""


def filled_in(
    options: Options, train_fn: BuiltInputFn | None, eval_fn: BuiltInputFn | None
) -> tuple[Options, HeadSize]:
    """Returns the options with the head, network and classes chosen, and the head's size.

    It also gives the input_fns their labels' codings. `train_fn` is None for a user's input_fn.
    """
    source = train_fn.source if train_fn else None
    if source and source.label_columns:
        assert train_fn
        return _filled_in_for_several_labels(options, train_fn, eval_fn)
    labels = train_fn.example_specs()[1] if train_fn else None
    if options.model_fn:
        return _with_head_size(dataclasses.replace(options, head=None, model=None), source, labels)
    _refuse_flags_for_several_labels(options)
    head = options.head or _default_head(source, train_fn, labels, options)
    if options.feature_columns and not options.head and _has_two_classes(head, train_fn, options):
        head = "binary"  # As a canned Estimator has, whose checkpoint then fits.
    model = options.model or _default_network(head, train_fn, options)
    options = dataclasses.replace(options, head=head, model=model)
    if not train_fn or labels is None:
        return _with_head_size(options, source, labels)
    heads = {"": several.Choice(head, options.num_classes)}
    coded = codings.decided(options, heads, train_fn, eval_fn)
    values = coded.get("", LabelCoding()).values
    if values and head == "classification" and not options.num_classes:
        options = dataclasses.replace(options, num_classes=len(values))
    options, size = _with_head_size(options, source, labels)
    heads = {"": several.Choice(head, size)}
    _code_labels(options, coded, heads, train_fn, eval_fn)
    return options, size


def _has_two_classes(head: str, train_fn: BuiltInputFn | None, options: Options) -> bool:
    """Returns whether the labels are two classes. Those of a user's input_fn are, by default."""
    if options.num_classes or train_fn is None:
        return options.num_classes in (None, 2)
    labels = train_fn.example_specs()[1]
    if head != "classification" or labels is None or labels.shape.num_elements() != 1:
        return False
    values = whole_numbers.Values.of(train_fn, "")
    return (len(values.present) if values else train_fn.source.num_classes) == 2


def _code_labels(
    options: Options,
    coded: codings.Codings,
    heads: Mapping[str, several.Choice],
    train_fn: BuiltInputFn,
    eval_fn: BuiltInputFn | None,
) -> None:
    """Gives the input_fns the codings, with balanced weights if those are asked for."""
    classes = {
        name: (choice.classes or 0) if choice.counts_classes else 2
        for name, choice in heads.items()
        if choice.head != "regression"
    }
    coded = codings.with_balanced_weights(options, coded, classes, train_fn)
    for input_fn in filter(None, (train_fn, eval_fn)):
        input_fn.code_labels(coded)


def _with_head_size(
    options: Options, source: DataSource | None, labels: tf.TensorSpec | None
) -> tuple[Options, int]:
    """Returns the options, with `num_classes` if the head has classes, and the head's size."""
    head = options.head
    size = parts.HEADS[head].size if head in parts.HEADS else "classes"
    if size == "quantities" and source and source.classes:
        raise UsageError(
            f"The labels of {source.name} are classes such as {source.classes[0]!r}, and "
            f"--head={head} needs quantities. Choose another head or --label-column."
        )
    if size == "flags" and options.text_column and labels is not None and not labels.shape.rank:
        raise UsageError(
            f"--head={head} needs a list of labels in each row. Name that column in "
            "--list-columns, or name several columns of 0 and 1 in --label-column."
        )
    if size == "fixed":
        return options, _fixed_size(2, options)
    if size != "classes":
        if labels is None:
            return options, options.num_classes or 1
        return options, _fixed_size(labels.shape.num_elements(), options)
    if options.num_classes:
        classes = options.num_classes
    elif head == "classification" and labels is not None and labels.shape.num_elements() > 1:
        classes = labels.shape[-1]  # The labels are one-hot.
    elif source:
        classes = _num_classes(source, options)
    else:
        classes = 2 if several.asks_for(options, "auc") else DEFAULT_CLASSES
    return dataclasses.replace(options, num_classes=classes), classes


def _filled_in_for_several_labels(
    options: Options, train_fn: BuiltInputFn, eval_fn: BuiltInputFn | None
) -> tuple[Options, HeadSize]:
    if options.model_fn:
        return dataclasses.replace(options, head=None, model=None), {}
    columns = train_fn.source.label_columns
    heads = several.chosen(options, columns, lambda x: _for_whole_numbers(x, train_fn, options))
    model = options.model or _default_network(None, train_fn, options)
    options = dataclasses.replace(options, model=model)
    coded = codings.decided(options, heads, train_fn, eval_fn)
    choices = {
        x.name: several.with_class_count(heads[x.name], x, coded.get(x.name)) for x in columns
    }
    _code_labels(options, coded, choices, train_fn, eval_fn)
    head = ",".join(f"{label}={choice}" for label, choice in choices.items())
    return dataclasses.replace(options, head=head), choices


def _refuse_flags_for_several_labels(options: Options) -> None:
    head = options.head or ""
    is_path = ":" in head and os.path.exists(head.rpartition(":")[0])
    if options.head_weights or (several.by_label(head) and not is_path):
        given = "--head-weights" if options.head_weights else f"--head={head}"
        raise UsageError(
            f"{given} is for several labels. Name them, as in --label-column=click,price."
        )


def _fixed_size(size: int, options: Options) -> int:
    if options.num_classes not in (None, size):
        raise UsageError(f"--num-classes means nothing for --head={options.head}. Leave it out.")
    return size


def _default_head(
    source: DataSource | None, train_fn: Any, labels: tf.TensorSpec | None, options: Options
) -> str:
    """Returns the head that suits the labels' type, shape and values."""
    if source is None or labels is None:
        return "classification"
    if source.usual_head:
        return source.usual_head
    is_row = labels.shape.rank == 1 and labels.shape[0] > 1
    if is_row and not source.num_classes and options.mask_id is None:
        with input_checks.failures_explained(train_fn, None):
            rows = train_fn.first_labels()
        is_one_hot = ((rows == 0) | (rows == 1)).all() and (rows.sum(axis=1) == 1).all()
        if is_one_hot:
            return "classification"
    if labels.dtype.is_floating:
        is_yes_or_no = several.asks_for(options, "auc") and labels.shape.num_elements() == 1
        return "binary" if is_yes_or_no else "regression"
    rank = len([size for size in labels.shape if size > 1])
    if rank != 1:
        return "segmentation" if rank else _for_whole_numbers("", train_fn, options)
    extremes = [] if source.num_classes else source.label_extremes(read_all=True)
    is_yes_or_no = extremes and extremes[0].label >= 0 and extremes[1].label <= 1
    return "multilabel" if is_yes_or_no and options.mask_id is None else "tokens"


def _for_whole_numbers(label: str, train_fn: BuiltInputFn, options: Options) -> str:
    """Returns the head for a label of one whole number. A run that has begun keeps its own."""
    if checkpoints.on_disk(options.model_dir):
        earlier = codings.head_in(file.load_from_run(options.model_dir), label).head
        if earlier in ("classification", "regression"):
            return earlier
    wants_classes = options.num_classes or options.class_weights or options.label_smoothing
    values = whole_numbers.Values.of(train_fn, label)
    if not values or options.preprocess or (wants_classes and not label):
        return "classification"
    is_table = _default_network(None, train_fn, options) in ("mlp", "wide_deep")
    return whole_numbers.default_head(values, is_table, options)


def _default_network(head: str | None, train_fn: BuiltInputFn | None, options: Options) -> str:
    """Returns the network that suits the head and the features."""
    if options.feature_columns:
        return "wide_deep"
    if train_fn and TOKEN_KEYS[0] in train_fn.id_counts:
        return "text_cnn"
    if head in parts.HEADS and (usual := parts.HEADS[head].network):
        return usual
    if train_fn is None:
        return "template_cnn"
    if train_fn.id_counts:
        return "wide_deep"
    features = train_fn.example_specs()[0]
    shapes = [spec.shape for spec in tf.nest.flatten(split_mask(features)[0])]
    is_image = len(shapes) == 1 and shapes[0].rank in (2, 3)
    return "template_cnn" if is_image and min(shapes[0][:2]) >= _SMALLEST_IMAGE else "mlp"


def _num_classes(source: DataSource, options: Options) -> int:
    """Counts the classes by what the format states, or else by the largest label."""
    if source.num_classes:
        return max(2, source.num_classes)
    extremes = source.label_extremes(read_all=True)
    if not extremes:
        return DEFAULT_CLASSES
    label, place = extremes[1]
    ignored = _IGNORED_PIXEL if options.ignore_label is None else options.ignore_label
    is_ignored_pixel = options.head == "segmentation" and label == ignored
    if label >= whole_numbers.MOST_GUESSED_CLASSES or is_ignored_pixel:
        advice = "Give --num-classes, or --head=regression for a quantity."
        if label == ignored:
            advice += " That label is ignored, so change it if it marks the foreground."
        raise UsageError(
            f"{place} has the label {label}, which does not tell the number of classes. {advice}"
        )
    examples = source.known_examples
    if options.head == "classification" and examples and label >= max(examples, 100):
        _logger.warning(
            "%s has the label %d, which makes more classes than there are examples. "
            "If it is a quantity, give --head=regression.",
            place,
            label,
        )
    return max(2, label + 1)
