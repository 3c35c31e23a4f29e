"""Names the tensors of a batch, and puts others in their place."""

from __future__ import annotations

import importlib
from typing import Any, Iterable

import tensorflow.compat.v1 as tf

_nest = importlib.import_module("tensorflow.python.util.nest")
Dataset = importlib.import_module("tensorflow.python.data.ops.dataset_ops").DatasetV2


def tensors_of(features: Any, labels: Any) -> dict[str, Any]:
    """Returns a batch's dense tensors by name. A sparse or ragged tensor gives several.

    They are in the order of `tf.nest`.
    """
    found: dict[str, Any] = {}
    for path, leaf in _nest.flatten_with_tuple_paths({"features": features, "labels": labels}):
        name = "/".join(map(str, path))
        parts = tf.nest.flatten(leaf, expand_composites=True)
        if isinstance(leaf, tf.SparseTensor):
            found.update(zip((f"{name}/{x}" for x in ("indices", "values", "dense_shape")), parts))
        elif parts[0] is not leaf:
            found.update((f"{name}/{index}", part) for index, part in enumerate(parts))
        elif isinstance(leaf, tf.Tensor) and not isinstance(leaf, tf.Variable):
            found[name] = leaf
    return found


def features_and_labels(element: Any) -> tuple[Any, Any]:
    """Takes apart what an input_fn gives, as Estimator does."""
    features, labels = element if isinstance(element, (list, tuple)) else (element, None)
    return features, labels


def with_tensors(element: Any, others: Iterable[Any]) -> Any:
    """Returns what an input_fn gives, with `others` in place of its `tensors_of`."""
    own = tensors_of(*features_and_labels(element)).values()
    given = dict(zip(map(id, own), others))
    flat = [given.get(id(x), x) for x in tf.nest.flatten(element, expand_composites=True)]
    return tf.nest.pack_sequence_as(element, flat, expand_composites=True)
