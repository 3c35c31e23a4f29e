"""Chooses the head, its size and the network that suit the training data."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.config.options import Options
from estimator_kit.contract import KitInput, UsageError, split_mask
from estimator_kit.training import inputs
from estimator_kit.training.data import DEFAULT_CLASSES

_MOST_GUESSED_CLASSES = 100_000
_SMALLEST_IMAGE = 14
_IGNORED_PIXEL = 255
_WITHOUT_CLASSES = ("multilabel", "regression")


def filled_in(options: Options, source: Any, train_fn: KitInput | None) -> tuple[Options, int]:
    """Also returns the head's size. `source` and `train_fn` are None for a user's input_fn."""
    features, labels = inputs.example_specs(train_fn) if train_fn else (None, None)
    head = None if options.model_fn else options.head or _head(source, labels, options)
    model = None if options.model_fn else options.model or _network(head, features)
    options = dataclasses.replace(options, head=head, model=model)
    if head in _WITHOUT_CLASSES:
        return options, (
            options.num_classes or 1
        ) if labels is None else labels.shape.num_elements()
    if head == "classification" and labels is not None and labels.shape.num_elements() > 1:
        options = dataclasses.replace(options, num_classes=options.num_classes or labels.shape[-1])
    classes = options.num_classes or (_num_classes(source, options) if source else DEFAULT_CLASSES)
    return dataclasses.replace(options, num_classes=classes), classes


def _head(source: Any, labels: tf.TensorSpec | None, options: Options) -> str:
    if labels is None:
        return "classification"
    if labels.dtype.is_floating:
        return "regression"
    rank = len([size for size in labels.shape if size > 1])
    if rank != 1:
        return "segmentation" if rank else "classification"
    extremes = [] if source.num_classes else source.label_extremes(read_all=True)
    is_yes_or_no = extremes and extremes[0].label >= 0 and extremes[1].label <= 1
    return "multilabel" if is_yes_or_no and options.mask_id is None else "tokens"


def _network(head: str | None, features: Any) -> str:
    if special := {"segmentation": "enet", "tokens": "transformer_lm"}.get(head or ""):
        return special
    if features is None:
        return "template_cnn"
    shapes = [spec.shape for spec in tf.nest.flatten(split_mask(features)[0])]
    is_image = len(shapes) == 1 and shapes[0].rank in (2, 3)
    return "template_cnn" if is_image and min(shapes[0][:2]) >= _SMALLEST_IMAGE else "mlp"


def _num_classes(source: Any, options: Options) -> int:
    """Takes the format's word for it, or else the largest label's."""
    if source.num_classes:
        return max(2, source.num_classes)
    if not (extremes := source.label_extremes(read_all=True)):
        return DEFAULT_CLASSES
    label, place = extremes[1]
    ignored = _IGNORED_PIXEL if options.ignore_label is None else options.ignore_label
    if label >= _MOST_GUESSED_CLASSES or (options.head == "segmentation" and label == ignored):
        raise UsageError(
            f"{place} has the label {label}, which does not tell how many classes there are. "
            "Give --num-classes, or --head=regression for a quantity."
        )
    return max(2, label + 1)
