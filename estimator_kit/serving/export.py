"""Writes a SavedModel that takes the model's features at any batch size."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract import INPUTS_KEY, MASK_KEY, UsageError


def export(estimator: Any, receiver_fn: Callable[[], Any], sidecars: Mapping[str, str]) -> str:
    """Exports the latest checkpoint to `export/<integer>` in the model directory."""
    base = os.path.join(estimator.model_dir, "export")
    leftovers = os.path.join(base, "temp-*")
    earlier = set(tf.io.gfile.glob(leftovers))
    try:
        path = os.fsdecode(estimator.export_saved_model(base, receiver_fn, dict(sidecars)))
    finally:
        for unfinished in set(tf.io.gfile.glob(leftovers)) - earlier:
            tf.io.gfile.rmtree(unfinished)
        if tf.io.gfile.isdir(base) and not tf.io.gfile.listdir(base):
            tf.io.gfile.rmtree(base)
    return path if "://" in path else os.path.abspath(path)


def receiver_of(specs: Any) -> Any:
    """Returns a receiver for features with these specs, at any batch size."""
    if not isinstance(specs, Mapping):
        tensor = _placeholder(specs, INPUTS_KEY)
        return tf.estimator.export.TensorServingInputReceiver(tensor, {INPUTS_KEY: tensor})
    inputs = {name: _placeholder(spec, name) for name, spec in specs.items() if name != MASK_KEY}
    features = dict(inputs)
    if MASK_KEY in specs:
        features[MASK_KEY] = tf.ones(tf.shape(next(iter(inputs.values())))[:1])
    return tf.estimator.export.ServingInputReceiver(features, inputs)


def _placeholder(spec: Any, name: str) -> tf.Tensor:
    if not isinstance(spec, tf.TensorSpec) or not spec.shape.rank:
        raise UsageError(
            f"Cannot export a model whose feature {name!r} is {spec}. "
            "The features must be a batched dense tensor, or a flat dict of them."
        )
    return tf.compat.v1.placeholder(spec.dtype, [None, *spec.shape[1:]])
