"""The old answers of Keras's layers, but for the recurrent ones."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x import backend
from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import (
    Fallback,
    Function,
    patch,
    restores,
)

_BATCH_NORM = "layers.normalization.batch_normalization:BatchNormalizationBase"
_CONVOLUTION = "layers.convolutional.base_conv:Conv"
_CONVOLUTION_OP = patch(f"{_CONVOLUTION}._convolution_op", "Subclasses call it", adds=True)


def restore() -> None:
    """Gives convolutions the private method that their subclasses use."""
    _CONVOLUTION_OP.set(Fallback(lambda layer: layer.convolution_op))


@restores(f"{_CONVOLUTION}._compute_causal_padding", "Subclasses call it without inputs")
def _causal_padding(today: Function, layer: Any, inputs: Any = None) -> Any:
    return today(layer, tf.TensorSpec(None) if inputs is None else inputs)


@restores("layers.activation.relu:ReLU.__init__", "It dropped its input's mask")
def _relu(today: Function, layer: Any, *args: Any, **kwargs: Any) -> None:
    today(layer, *args, **kwargs)
    layer.supports_masking = False


@restores("layers.activation.softmax:Softmax.__init__", "It paid no attention to its input's mask")
def _softmax(today: Function, layer: Any, *args: Any, **kwargs: Any) -> None:
    today(layer, *args, **kwargs)
    if type(layer).call.__qualname__ == "Softmax.call":
        layer._call_spec.expects_mask_arg = False


@restores(f"{_BATCH_NORM}.call", "Masked steps counted in its statistics")
def _batch_norm(
    today: Function, layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    return today(layer, inputs, training)


@restores(f"{_BATCH_NORM}.build", "Volumes were not fused, and so had another moving variance")
def _build_batch_norm(today: Function, layer: Any, input_shape: Any) -> None:
    if tf.TensorShape(input_shape).rank == 5:
        layer.fused = False
    today(layer, input_shape)


@restores(
    "layers.normalization.layer_normalization:LayerNormalization._fused_can_be_used",
    "It was not fused, so it took empty batches and rounded otherwise",
)
def _never(*_: Any) -> bool:
    return False


@restores("layers.pooling.base_pooling3d:Pooling3D.call", "It took more dtypes on a CPU")
def _pool(today: Function, layer: Any, inputs: Any) -> Any:
    return backend.pooled(lambda each: today(layer, each), inputs)


@restores("layers.core.dense:Dense.call", "A sparse input gave the kernel a dense gradient")
def _dense(today: Function, layer: Any, inputs: Any) -> Any:
    if not isinstance(inputs, tf.SparseTensor):
        return today(layer, inputs)
    outputs = tf.sparse.sparse_dense_matmul(tf.cast(inputs, layer.compute_dtype), layer.kernel)
    if layer.use_bias:
        outputs = tf.nn.bias_add(outputs, layer.bias)
    return outputs if layer.activation is None else layer.activation(outputs)


@restores("layers.core.lambda_layer:Lambda.call", "It kept the variables that its function made")
def _lambda(
    today: Function, layer: Any, inputs: Any, mask: Any = None, training: Any = None
) -> Any:
    by_name = vars(layer).setdefault("_variable_dict", {})

    def create(create_anew: Function, **options: Any) -> Any:
        if options["name"] not in by_name:
            variable = by_name[options["name"]] = create_anew(**options)
            kept = layer._trainable_weights if variable.trainable else layer._non_trainable_weights
            kept.append(variable)
            tf.keras.__internal__.backend.track_variable(variable)
        return by_name[options["name"]]

    with tf.compat.v1.variable_creator_scope(create):
        return today(layer, inputs, mask, training)
