"""The way into an export: what a source takes raw, and the steps from there to the model."""

import keyword
from typing import Any

import tensorflow as tf

from estimator_kit.contract import LOSS_KEYS, MASK_KEY
from input_fns import pipeline
from input_fns.order import Share
from input_fns.preprocess import Preprocess
from input_fns.sources.base import LABELS, Columns, Source


def receiver(source: Source, preprocess: Preprocess | None) -> Any:
    with tf.Graph().as_default():
        batches = pipeline.batches_in_order(source, Share(1))
        specs = pipeline.decoded(source, batches, 1, None, source.finish).element_spec
    served = source.served()
    if served is None:
        placeholders = {
            name: tf.compat.v1.placeholder(spec.dtype, [None, *spec.shape[1:]])
            for name, spec in specs.items()
            if name not in (*LOSS_KEYS, LABELS)
        }
        served = placeholders, placeholders
    placeholders, features = served
    if preprocess:
        labels = specs.get(LABELS)
        label = None if labels is None else tf.TensorSpec(labels.shape[1:], labels.dtype)
        features = preprocess.on_batch(features, label)
    features = pipeline.narrowed({k: v for k, v in features.items() if k not in LOSS_KEYS})
    features[MASK_KEY] = tf.ones(tf.shape(next(iter(features.values())))[:1])
    return tf.estimator.export.ServingInputReceiver(features, _loadable(placeholders))


def _loadable(inputs: Columns) -> Columns:
    """`tf.saved_model.load` turns the names into Python parameters, and fails if it cannot."""
    taken, renamed = {"self", *keyword.kwlist}, {}
    # Names that are fine as they are go first, and so keep theirs.
    for name in sorted(inputs, key=lambda name: not name.isidentifier()):
        free = name
        while (parameter := _as_parameter(free)) in taken:
            free += "_"
        taken.add(parameter)
        renamed[free] = inputs[name]
    return renamed


def _as_parameter(name: str) -> str:
    plain = "".join(character if character.isalnum() else "_" for character in name)
    return plain if plain[:1].isalpha() else f"arg_{plain}"
