"""Lifts the checks that Keras has gained since 1.15, on inputs and on arguments."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, patch, restores

_MODEL_SPEC = patch(
    "engine.functional:Functional.input_spec", "A model took any input that its layers took"
)
_SEQUENTIAL_SPEC = patch("engine.sequential:Sequential.input_spec", "It was the first layer's")
_SESSION_ARGUMENTS = {"feed_dict", "fetches", "options", "run_metadata"}


def restore() -> None:
    """Stops models from holding their inputs to the shapes that they were declared for."""
    _MODEL_SPEC.set(_input_spec(lambda _: None))
    _SEQUENTIAL_SPEC.set(_input_spec(lambda x: x.layers[0].input_spec if x.layers else None))


def _input_spec(default: Callable[[Any], Any]) -> property:
    return property(
        lambda model: vars(model).get("_manual_input_spec") or default(model),
        lambda model, spec: vars(model).update(_manual_input_spec=spec),
    )


def _lift(target: str, argument: str, harmless: Any, is_float: bool = False) -> None:
    """Declares that a layer is made with a harmless argument, and then gets the real one."""

    @restores(f"layers.{target}.__init__", f"It took any `{argument}`")
    def initialize(today: Function, *args: Any, **kwargs: Any) -> None:
        call = inspect.signature(today).bind(*args, **kwargs)
        if argument not in call.arguments:
            return today(*args, **kwargs)
        value, call.arguments[argument] = call.arguments[argument], harmless
        today(*call.args, **call.kwargs)
        setattr(args[0], argument, tf.keras.backend.cast_to_floatx(value) if is_float else value)
        return None


_lift("activation.relu:ReLU", "threshold", 0, is_float=True)
_lift("activation.thresholded_relu:ThresholdedReLU", "theta", 0, is_float=True)
_lift("core.embedding:Embedding", "input_dim", 1)
_lift("core.embedding:Embedding", "output_dim", 1)
_lift("regularization.dropout:Dropout", "rate", 0)
_lift("reshaping.repeat_vector:RepeatVector", "n", 1)


@restores("layers.core.lambda_layer:Lambda._check_variables", "A Lambda could make variables")
@restores("regularizers:_check_penalty_number", "A factor could be an array, or infinite")
@restores(
    "layers.pooling.base_global_pooling1d:GlobalPooling1D._validate_reduction_axis",
    "It took an empty axis",
)
@restores(
    "layers.pooling.base_global_pooling2d:GlobalPooling2D._validate_reduction_axis",
    "It took an empty axis",
)
@restores(
    "layers.pooling.base_global_pooling3d:GlobalPooling3D._validate_reduction_axis",
    "It took an empty axis",
)
def _accept(*_: Any) -> None:
    pass


@restores("engine.sequential:Sequential._is_layer_name_unique", "Layers could share a name")
def _accept_name(*_: Any) -> bool:
    return True


@restores("utils.conv_utils:normalize_tuple", "Sizes could be zero or negative")
def _normalize_tuple(
    today: Function, value: Any, n: int, name: str, allow_zero: bool = False
) -> tuple[Any, ...]:
    sizes = (value,) * n if isinstance(value, int) else value
    try:
        sizes = tuple(sizes)
        if len([int(each) for each in sizes]) == n:
            return sizes
    except (TypeError, ValueError):
        pass
    return today(value, n, name, allow_zero)  # It says what is wrong.


@restores(
    "layers.convolutional.base_conv:Conv._validate_init", "Strides and dilation could be combined"
)
def _validate_convolution(today: Function, layer: Any) -> None:
    rates, vars(layer)["dilation_rate"] = layer.dilation_rate, (1,)
    try:
        today(layer)
    finally:
        vars(layer)["dilation_rate"] = rates


@restores("layers.reshaping.cropping1d:Cropping1D.call", "It could leave nothing")
@restores("layers.reshaping.cropping2d:Cropping2D.call", "It could leave nothing")
def _crop(_: Function, layer: Any, inputs: Any) -> Any:
    margins = layer.cropping if hasattr(layer, "data_format") else [layer.cropping]
    whole = 2 if getattr(layer, "data_format", None) == "channels_first" else 1
    return inputs[(*[slice(None)] * whole, *(slice(start, -end or None) for start, end in margins))]


@restores("engine.training_v1:Model.compile", "It took any keyword")
def _compile(today: Function, *args: Any, **kwargs: Any) -> None:
    known = {*inspect.signature(today).parameters, *_SESSION_ARGUMENTS}
    known |= {"from_serialized", "run_eagerly", "experimental_run_tf_function"}
    today(*args, **{name: value for name, value in kwargs.items() if name in known})
