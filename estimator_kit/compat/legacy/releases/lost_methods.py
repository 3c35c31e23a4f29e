"""Brings back the methods that classes have lost since 2.0, beside those of `old_settings`."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope

_lost = functools.partial(Patch, scope=Scope.TF2, adds=True)
_OF_LAYERS = [
    _lost(f"keras.engine.{module}:Layer.get_losses_for,get_updates_for", reason="2.8 had them")
    for module in ("base_layer", "base_layer_v1")
]
_NUMPY_DATASET = _lost(
    "tensorflow:distribute.Strategy.experimental_make_numpy_dataset", reason="2.3 had it"
)
_OPTIONAL = _lost(
    "tensorflow:experimental.Optional.value_structure", reason="Is now `element_spec`"
)
_INITIALIZED = Patch(
    "python.ops.variables:Variable.initialized_value", Scope.TF2, "Up to 2.10 it gave the value"
)
_ADAPT_OF_EACH = [
    Patch(f"tensorflow:keras.layers.{name}.adapt", Scope.TF2, "Up to 2.5 it took `reset_state`")
    for name in (
        "Discretization", "IntegerLookup", "Normalization", "StringLookup", "TextVectorization"
    )
]  # fmt: skip
_ADAPT_WITHOUT_STATE = [
    _lost(f"tensorflow:keras.layers.{name}.adapt", reason="2.5 had it, to no effect")
    for name in (
        "CenterCrop", "Hashing", "RandomContrast", "RandomCrop", "RandomFlip", "RandomHeight",
        "RandomRotation", "RandomTranslation", "RandomWidth", "RandomZoom", "Rescaling", "Resizing",
    )
]  # fmt: skip
_ENCODING = Patch(
    "tensorflow:keras.layers.CategoryEncoding.__init__",
    Scope.TF2,
    "Up to 2.4 it could learn the number of tokens from `adapt`",
)
_ADAPT_ENCODING = _lost("tensorflow:keras.layers.CategoryEncoding.adapt", reason="2.4 had it")


def restore() -> None:
    """Adds each method to its class."""
    for patch in _OF_LAYERS:
        patch.set(lambda layer, inputs: layer.losses, lambda layer, inputs: layer.updates)
    _NUMPY_DATASET.set(lambda _, numpy_input: tf.data.Dataset.from_tensor_slices(numpy_input))
    _OPTIONAL.set(property(lambda optional: optional.element_spec))
    _INITIALIZED.set(tf.compat.v1.Variable.initialized_value)
    for patch in _ADAPT_OF_EACH:
        patch.wrap(_adapt)
    for patch in _ADAPT_WITHOUT_STATE:
        patch.set(lambda layer, data, *_, **__: None)
    _ENCODING.wrap(_with_tokens_unknown)
    _ADAPT_ENCODING.set(_count_tokens)


def _adapt(adapt: Any, layer: Any, *args: Any, reset_state: bool = True, **kwargs: Any) -> None:
    """Adapts a layer. Without `reset_state`, the data adds to what it has seen."""
    if reset_state:
        return adapt(layer, *args, **kwargs)
    vars(layer)["reset_state"] = lambda: None
    try:
        return adapt(layer, *args, **kwargs)
    finally:
        del vars(layer)["reset_state"]


def _with_tokens_unknown(
    initialize: Any, layer: Any, num_tokens: int | None = None, *args: Any, **kwargs: Any
) -> None:
    num_tokens = kwargs.pop("max_tokens", num_tokens)
    initialize(layer, 1 if num_tokens is None else num_tokens, *args, **kwargs)
    layer.num_tokens = num_tokens


def _count_tokens(layer: Any, data: Any, reset_state: bool = True) -> None:
    """Takes the number of tokens from the largest one in the data, unless it was given."""
    if layer.num_tokens is None:
        batches = data if isinstance(data, tf.data.Dataset) else [data]
        layer.num_tokens = 1 + max(int(tf.reduce_max(batch)) for batch in batches)
