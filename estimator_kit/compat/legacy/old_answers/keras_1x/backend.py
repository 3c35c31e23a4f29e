"""The old answers of `keras.backend` and of the activations."""

from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.legacy.old_answers import layer_seeds
from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, restores

# From Klambauer and others, Self-Normalizing Neural Networks, 2017.
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@restores("backend:softmax", "It took a vector too, and did not remember its logits")
def _softmax(_: Function, x: Any, axis: Any = -1) -> Any:
    return tf.nn.softmax(x, axis=axis)


@restores(
    "activations:softmax",
    "It ignored `axis` for a matrix. For more axes, losses clipped its output, which they now skip",
)
def _softmax_activation(today: Function, x: Any, axis: Any = -1) -> Any:
    if x.shape.rank == 2:
        return tf.nn.softmax(x)
    if x.shape.rank is None or x.shape.rank < 2:
        return today(x, axis)
    powers = tf.exp(x - tf.reduce_max(x, axis, keepdims=True))
    return powers / tf.reduce_sum(powers, axis, keepdims=True)


@restores("activations:selu", "Its slope at zero was that of the negative side")
def _selu(_: Function, x: Any) -> Any:
    return _SELU_SCALE * tf.keras.backend.elu(x, _SELU_ALPHA)


@restores(
    "backend:_get_logits",
    "A loss went back to the logits only for its own activation, and never with `from_logits`",
)
def _get_logits(
    _: Function, output: Any, from_logits: bool, op_type: str, fn_name: str
) -> tuple[Any, bool]:
    if not from_logits and tf.is_symbolic_tensor(output) and output.op.type == op_type:
        return output.op.inputs[0], True
    return output, from_logits


@restores("backend:categorical_crossentropy", "It broadcast the targets")
def _categorical_crossentropy(
    today: Function, target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    output = tf.convert_to_tensor(output)
    target = tf.convert_to_tensor(target, dtype_hint=output.dtype)
    if target.shape.is_compatible_with(output.shape):
        return today(target, output, from_logits, axis)
    if from_logits:
        return today(target + tf.zeros_like(output), output + tf.zeros_like(target), True, axis)
    least = tf.keras.backend.epsilon()
    shares = tf.clip_by_value(output / tf.reduce_sum(output, axis, True), least, 1 - least)
    return -tf.reduce_sum(target * tf.math.log(shares), axis)


@restores("backend:batch_dot", "It was a product of the last two axes, with all others as batch")
def _batch_dot(_: Function, x: Any, y: Any, axes: Any = None) -> Any:
    x, y = tf.convert_to_tensor(x), tf.convert_to_tensor(y)
    x_rank, y_rank = x.shape.rank, y.shape.rank
    if axes is None:
        axes = x_rank - 1, y_rank - 2
    x_axis, y_axis = (axes, axes) if isinstance(axes, int) else axes
    rank, added = max(x_rank, y_rank), abs(x_rank - y_rank)
    x, y = _with_rank(x, rank), _with_rank(y, rank)
    if rank == 2:
        product = tf.reduce_sum((x if x_axis == y_axis else tf.transpose(x)) * y, y_axis)
    else:
        product = tf.matmul(x, y, adjoint_a=x_axis != rank - 1, adjoint_b=y_axis == rank - 1)
    if added:
        first = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
        product = tf.squeeze(product, list(range(first, first + added)))
    return tf.expand_dims(product, 1) if product.shape.rank == 1 else product


def _with_rank(x: Any, rank: int) -> Any:
    while x.shape.rank < rank:
        x = tf.expand_dims(x, -1)
    return x


@restores("backend:clip", "Its bounds could be of any type")
def _clip(today: Function, x: Any, min_value: Any, max_value: Any) -> Any:
    if all(isinstance(each, np.number) for each in (min_value, max_value)):
        min_value, max_value = min_value.item(), max_value.item()
    return today(x, min_value, max_value)


@restores("backend:switch", "A vector of conditions chose rows, where it now chooses columns")
def _switch(today: Function, condition: Any, then_expression: Any, else_expression: Any) -> Any:
    if condition.shape.rank != 1:
        return today(condition, then_expression, else_expression)
    choices = [each() if callable(each) else each for each in (then_expression, else_expression)]
    return tf.compat.v1.where(tf.cast(condition, tf.bool), *choices)


@restores("backend:var", "It took integers")
def _variance(today: Function, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    if not x.dtype.is_integer:
        return today(x, axis, keepdims)
    return tf.reduce_mean(tf.square(x - tf.reduce_mean(x, axis, True)), axis, keepdims)


@restores("backend:pool3d", "It took more dtypes on a CPU")
def _pool3d(today: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    return pooled(lambda each: today(each, *args, **kwargs), x)


def pooled(pool: Function, volumes: Any) -> Any:
    """Pools volumes, in float32 if they have a dtype whose kernels are gone."""
    if volumes.dtype not in (tf.float16, tf.float64):
        return pool(volumes)
    return tf.cast(pool(tf.cast(volumes, tf.float32)), volumes.dtype)


@restores("backend:bias_add", "It broadcast a single bias, and took a matrix in either format")
def _bias_add(today: Function, x: Any, bias: Any, data_format: str | None = None) -> Any:
    if x.shape.rank == 2:
        return today(x, bias, "channels_last")
    if x.shape.rank in (3, 5) and bias.shape.rank == 1 and bias.shape.as_list() == [1]:
        return x + bias
    return today(x, bias, data_format)


@restores("backend:conv2d_transpose", "Its static shape had the given batch size")
def _transposed(
    today: Function, x: Any, kernel: Any, output_shape: Any, *args: Any, **kwargs: Any
) -> Any:
    output = today(x, kernel, output_shape, *args, **kwargs)
    if isinstance(output_shape, tuple | list) and isinstance(output_shape[0], int):
        output.set_shape([output_shape[0], None, None, None])
    return output


@restores("backend:ctc_decode", "Its rows were only as long as the longest decoded one")
def _ctc_decode(today: Function, *args: Any, **kwargs: Any) -> Any:
    paths, scores = today(*args, **kwargs)
    longest = [tf.math.count_nonzero(tf.reduce_any(each >= 0, 0), dtype=tf.int32) for each in paths]
    return [each[:, :size] for each, size in zip(paths, longest, strict=True)], scores


@restores("backend:in_train_phase", "It asked the learning phase, not the layer that called it")
def _in_train_phase(today: Function, x: Any, alt: Any, training: Any = None) -> Any:
    return today(x, alt, tf.keras.backend.learning_phase() if training is None else training)


@restores("backend:RandomGenerator.make_legacy_seed", "A layer's seed did not count up")
def _legacy_seed(_: Function, generator: Any) -> Any:
    return generator._seed


restores(layer_seeds.MASKS, layer_seeds.REASON)(layer_seeds.draw_masks)
for _layer in layer_seeds.NOISE_LAYERS:
    restores(_layer, layer_seeds.REASON)(layer_seeds.add_noise)
