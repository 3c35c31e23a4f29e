"""The old answers of Keras's models."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import (
    Fallback,
    Function,
    patch,
    restores,
)
from estimator_kit.compat.legacy.views import View

_FUNCTIONAL = "engine.functional:Functional"
_LAYERS = patch("engine.base_layer_v1:Layer._layers", "Scripts edit a model through it", adds=True)
_CLASS_NAME = patch(f"{_FUNCTIONAL}.__name__", "It was `Model`, also in saved files")
_LINEAR = patch("premade_models.linear:core", "Its kernels were named after their Dense layers")


def restore() -> None:
    """Gives models their old class name, their private list of layers, and weights' names."""
    _CLASS_NAME.set("Model")
    _LAYERS.set(Fallback(lambda layer: layer._self_tracked_trackables))
    with _LINEAR.applying() as modules:
        for module in modules:
            module.core = View("core", module.core, Dense=_built_when_called)


def _built_when_called(**kwargs: Any) -> Any:
    """Returns a Dense layer that overlooks the first request to build it."""
    layer = tf.keras.layers.Dense(**kwargs)
    vars(layer)["build"] = lambda _: vars(layer).pop("build")
    return layer


@restores(f"{_FUNCTIONAL}._conform_to_reference_input", "It neither cast nor reshaped its inputs")
def _conform(today: Function, model: Any, tensor: Any, ref_input: Any) -> Any:
    return today(model, tensor, ref_input) if _is_eager() else tensor


@restores(f"{_FUNCTIONAL}._flatten_to_reference_inputs", "It took a dict in the order of its keys")
def _flatten(today: Function, model: Any, tensors: Any) -> Any:
    return today(model, tensors) if _is_eager() else tf.nest.flatten(tensors)


def _is_eager() -> bool:
    """Returns whether `fit` is that of 2.x, which leaves it to the model to adapt the data."""
    return tf.compat.v1.executing_eagerly_outside_functions()


@restores(
    f"{_FUNCTIONAL}._get_node_attribute_at_index",
    "`get_output_at(0)` was the model's own output, and its calls counted from 1",
)
def _at_node(today: Function, model: Any, node_index: int, attr: str, attr_name: str) -> Any:
    if isinstance(model, tf.keras.Sequential):
        return today(model, node_index, attr, attr_name)
    if node_index in (0, -1 - len(model._inbound_nodes)):
        return getattr(model, attr.removesuffix("_tensors").removesuffix("s"))
    return today(model, node_index - 1 if node_index > 0 else node_index, attr, attr_name)


@restores("premade_models.wide_deep:WideDeepModel.call", "It took the mean of its two models")
def _wide_and_deep(today: Function, model: Any, inputs: Any, training: Any = None) -> Any:
    activation, vars(model)["activation"] = model.activation, None
    try:
        mean = 0.5 * today(model, inputs, training)
    finally:
        vars(model)["activation"] = activation
    return activation(mean) if activation else mean
