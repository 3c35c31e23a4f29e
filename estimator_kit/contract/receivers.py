"""The two ways into an export: tensors, and serialized Examples that hold the same values."""

import keyword
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.keys import INPUTS_KEY, MASK_KEY
from estimator_kit.contract.serving import Serving

EXAMPLES_KEY = "examples"


def serving_for_features(specs: Any) -> Serving:
    """Returns the Serving of a model that takes its features as they are.

    `specs` are those of one batch.
    """
    if not isinstance(specs, Mapping):
        return Serving({INPUTS_KEY: _at_any_batch(specs, INPUTS_KEY)}, lambda x: x[INPUTS_KEY])

    def features(values: Mapping[str, Any]) -> Any:
        return with_mask(values) if MASK_KEY in specs else dict(values)

    taken = {name: _at_any_batch(spec, name) for name, spec in specs.items() if name != MASK_KEY}
    return Serving(taken, features)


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
    if not isinstance(spec, tf.TensorSpec) or not spec.shape.rank:
        raise NotExportable(
            f"The feature {name!r} is {spec}, and serving needs a batched dense tensor or a flat "
            "dict of them."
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
