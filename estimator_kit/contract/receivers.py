"""The two ways into an export, tensors and serialized Examples, and the names of its outputs."""

import keyword
import math
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.keys import INPUTS_KEY, MASK_KEY
from estimator_kit.contract.labels import classes_by_prefix
from estimator_kit.contract.serving import Serving

EXAMPLES_KEY = "examples"

class_names: weakref.WeakKeyDictionary[tf.Graph, Any] = weakref.WeakKeyDictionary()
"""The `Serving.classes` of each graph in which a stock Estimator exports for a built input_fn."""


def serving_for_features(specs: Any) -> Serving:
    """Returns the Serving of a model that takes its features as they are.

    `specs` are those of one batch.
    """
    named = specs if isinstance(specs, Mapping) else {INPUTS_KEY: specs}
    taken = {name: _at_any_batch(spec, name) for name, spec in named.items() if name != MASK_KEY}

    def features(values: Mapping[str, Any]) -> Any:
        masked = with_mask(values) if MASK_KEY in named else values
        made = {name: _unpadded(value, named[name]) for name, value in masked.items()}
        return made if isinstance(specs, Mapping) else made[INPUTS_KEY]

    def parsed(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        parsers = {name: _parser(spec) for name, spec in taken.items()}
        parsers |= {name: tf.io.VarLenFeature(parsers[name].dtype) for name in padded}
        values = tf.io.parse_example(examples, parsers)
        for name in padded:
            dense = tf.sparse.to_dense(values[name], _padding(named[name]))
            values[name] = tf.ensure_shape(dense, [None, None])
        return {name: tf.cast(values[name], spec.dtype) for name, spec in taken.items()}

    padded = [name for name in taken if not isinstance(named[name], tf.TensorSpec)]
    has_examples = padded and all(map(_parser, taken.values()))
    return Serving(taken, features, parsed if has_examples else None)


def _padding(spec: Any) -> Any:
    """Returns what pads a sparse or ragged feature, which an export takes as a matrix."""
    if spec.dtype.is_floating:
        return math.nan if isinstance(spec, tf.RaggedTensorSpec) else 0.0
    return "" if spec.dtype == tf.string else -1


def _unpadded(matrix: tf.Tensor, spec: Any) -> Any:
    """Returns the sparse or ragged feature that a padded matrix stands for."""
    if isinstance(spec, tf.TensorSpec):
        return matrix
    is_value = tf.not_equal(matrix, _padding(spec))
    if spec.dtype.is_floating:
        is_value &= ~tf.math.is_nan(matrix)
    if isinstance(spec, tf.RaggedTensorSpec):
        return tf.ragged.boolean_mask(matrix, is_value)
    places, (rows, length) = tf.where(is_value), tf.unstack(tf.shape(matrix, tf.int64))
    width = spec.shape[1] or length
    return tf.SparseTensor(places, tf.gather_nd(matrix, places), [rows, width])


def with_mask(features: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the features with a padding mask that marks every row as real."""
    return {**features, MASK_KEY: tf.ones(tf.shape(next(iter(features.values())))[:1])}


def receiver(serving: Serving, with_examples: bool = True) -> Any:
    """Returns a ServingInputReceiver, with the Examples as its alternative where they can be."""
    if with_examples and takes_examples(serving):
        examples = tf.compat.v1.placeholder(tf.string, [None])
        parsed = from_examples(serving, examples)
        values = {
            name: tf.compat.v1.placeholder_with_default(parsed[name], spec.shape)
            for name, spec in serving.specs.items()
        }
        alternatives = {EXAMPLES_KEY: {EXAMPLES_KEY: examples}}
    else:
        values = {k: tf.compat.v1.placeholder(x.dtype, x.shape) for k, x in serving.specs.items()}
        alternatives = None
    features, names = serving.features(values), signature_names(values)
    tensors = {names[name]: tensor for name, tensor in values.items()}
    if isinstance(features, Mapping):
        return tf.estimator.export.ServingInputReceiver(features, tensors, alternatives)
    return tf.estimator.export.TensorServingInputReceiver(features, tensors, alternatives)


def named_predictions(
    predictions: Any, classes: Sequence[str] | Mapping[str, Sequence[str]] | None = None
) -> dict[str, Any]:
    """Returns the predictions as a dict, with `classes` to name each example's one class."""
    named = dict(predictions) if isinstance(predictions, Mapping) else {"output": predictions}
    for prefix, names in classes_by_prefix(classes).items():
        ids = named.get(f"{prefix}class_ids")
        if ids is not None and ids.dtype.is_integer and ids.shape[1:] in ([], [1]):
            # A head may have more classes than the data had names for.
            known = tf.gather(list(names), tf.clip_by_value(ids, 0, len(names) - 1))
            shown = tf.where(ids < len(names), known, tf.strings.as_string(ids))
            named.setdefault(f"{prefix}classes", shown)
    return named


def takes_examples(serving: Serving) -> bool:
    """Returns whether serialized Examples can carry all that the export takes."""
    return bool(serving.from_examples) or all(map(_parser, serving.specs.values()))


def from_examples(serving: Serving, examples: tf.Tensor) -> Mapping[str, tf.Tensor]:
    """Parses a batch of serialized Examples into the values of `serving.specs`."""
    if serving.from_examples:
        return serving.from_examples(examples)
    parsed = tf.io.parse_example(examples, {k: _parser(x) for k, x in serving.specs.items()})
    return {name: tf.cast(parsed[name], spec.dtype) for name, spec in serving.specs.items()}


def signature_names(names: Iterable[str]) -> dict[str, str]:
    """Returns each input's name in the signature, with underscores added to avoid a clash.

    `tf.saved_model.load` turns the names into Python parameters, and fails if it cannot.
    """
    taken, renamed = {"self", *keyword.kwlist}, {}
    # Names that are fine as they are go first, and so keep theirs.
    for name in sorted(names, key=lambda name: (not name.isidentifier(), name)):
        free = name
        while (parameter := _as_parameter(free)) in taken:
            free += "_"
        taken.add(parameter)
        renamed[name] = free
    return renamed


def _as_parameter(name: str) -> str:
    plain = "".join(character if character.isalnum() else "_" for character in name)
    return plain if plain[:1].isalpha() else f"arg_{plain}"


def _at_any_batch(spec: Any, name: str) -> tf.TensorSpec:
    if isinstance(spec, tf.SparseTensorSpec | tf.RaggedTensorSpec) and spec.shape.rank == 2:
        return tf.TensorSpec([None, None], spec.dtype)
    if not isinstance(spec, tf.TensorSpec) or not spec.shape.rank:
        raise NotExportable(
            f"The feature {name!r} is {spec}, and serving needs a batched tensor of known rank, or "
            "a flat dict of them."
        )
    return tf.TensorSpec([None, *spec.shape[1:]], spec.dtype)


def _parser(spec: tf.TensorSpec) -> Any:
    """Returns the parsing spec of such values in an Example, or None if it cannot hold them."""
    if spec.dtype.is_complex or not spec.shape[2:].is_fully_defined():
        return None
    if spec.dtype == tf.string:
        dtype = tf.string
    elif spec.dtype.is_floating:
        dtype = tf.float32
    else:
        dtype = tf.int64
    if spec.shape[1:].is_fully_defined():
        return tf.io.FixedLenFeature(spec.shape[1:], dtype)
    return tf.io.FixedLenSequenceFeature(spec.shape[2:], dtype, allow_missing=True)
