"""ENet (Paszke et al., 2016), a small encoder and decoder for segmentation."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from model_fns.networks.inputs import as_images
from model_fns.networks.stages import Stages

_layers = tf.compat.v1.layers

_STRIDE = 8
# A number is a dilation. None is a 5x1 convolution followed by a 1x5 one.
_CONTEXT = (1, 2, None, 4, 1, 8, None, 16)


class _State(NamedTuple):
    """What one stage hands to the next. `size` is that of the images before padding."""

    x: tf.Tensor
    size: tuple[int, int]
    maxima: tuple[tf.Tensor, ...] = ()
    """Where each pooling found its maxima, for the decoder to put values back there."""


def enet(num_outputs: int, training: bool, dtype: tf.DType, *, dropout: float = 0.1) -> Stages:
    """Returns ENet as six stages, which give logits at the size of the images.

    The second stage has a tenth of the `dropout`.
    """
    blocks, early = _Blocks(training, dropout), _Blocks(training, dropout / 10)

    def initial(images: Any) -> _State:
        x = as_images(images, "enet", 1, dtype)
        height, width = x.shape[1:3]
        x = tf.pad(x, [[0, 0], [0, -height % _STRIDE], [0, -width % _STRIDE], [0, 0]])
        learned = _layers.conv2d(x, max(16 - x.shape[3], 8), 3, 2, "same", use_bias=False)
        joined = tf.concat([learned, _layers.max_pooling2d(x, 2, 2)], axis=3)
        return _State(_prelu(blocks.normalized(joined)), (height, width))

    def last(state: _State) -> tf.Tensor:
        x = blocks.regular(blocks.up(state, 16), [1]).x
        logits = _layers.conv2d_transpose(x, num_outputs, 2, 2)
        return logits[:, : state.size[0], : state.size[1]]

    stages = [
        initial,
        lambda state: early.regular(early.down(state, 64), [1] * 4),
        lambda state: blocks.regular(blocks.down(state, 128), _CONTEXT),
        lambda state: blocks.regular(state, _CONTEXT),
        lambda state: blocks.regular(blocks.up(state, 64), [1] * 2),
        last,
    ]
    return Stages([functools.partial(_in_scope, f"stage{i}", x) for i, x in enumerate(stages)])


def _in_scope(name: str, stage: Any, state: Any) -> Any:
    with tf.compat.v1.variable_scope(name):
        return stage(state)


class _Blocks(NamedTuple):
    """ENet's three kinds of bottleneck: regular, downsampling and upsampling."""

    training: bool
    dropout: float

    def normalized(self, x: tf.Tensor) -> tf.Tensor:
        return _layers.batch_normalization(x, momentum=0.9, training=self.training)

    def regular(self, state: _State, dilations: Any) -> _State:
        x = state.x
        for dilation in dilations:
            width = x.shape[3] // 4
            inner = self._activated(_conv(x, width, 1))
            if dilation is None:
                inner = _conv(_conv(inner, width, (5, 1)), width, (1, 5))
            else:
                inner = _conv(inner, width, 3, dilation_rate=dilation)
            x = self._add_branch(x, inner)
        return state._replace(x=x)

    def down(self, state: _State, channels: int) -> _State:
        pooled = _layers.max_pooling2d(state.x, 2, 2)
        # A comparison, as XLA has no max_pool_with_argmax.
        maxima = tf.cast(tf.equal(state.x, _upsample(pooled)), pooled.dtype)
        main = tf.pad(pooled, [[0, 0]] * 3 + [[0, channels - pooled.shape[3]]])
        inner = self._activated(_conv(state.x, channels // 4, 2, strides=2))
        inner = _conv(inner, channels // 4, 3)
        return _State(self._add_branch(main, inner), state.size, (*state.maxima, maxima))

    def up(self, state: _State, channels: int) -> _State:
        *earlier, maxima = state.maxima
        main = _upsample(self.normalized(_conv(state.x, maxima.shape[3], 1))) * maxima
        inner = self._activated(_conv(state.x, channels // 4, 1))
        inner = _layers.conv2d_transpose(inner, channels // 4, 3, 2, "same", use_bias=False)
        return _State(self._add_branch(main, inner), state.size, tuple(earlier))

    def _activated(self, x: tf.Tensor) -> tf.Tensor:
        return _prelu(self.normalized(x))

    def _add_branch(self, main: tf.Tensor, inner: tf.Tensor) -> tf.Tensor:
        """Expands the inner branch, drops whole channels of it, and adds it to `main`."""
        branch = self.normalized(_conv(self._activated(inner), main.shape[3], 1))
        if self.training and self.dropout:
            whole_channels = [tf.shape(branch)[0], 1, 1, branch.shape[3]]
            branch = tf.nn.dropout(branch, self.dropout, whole_channels)
        return _prelu(main + branch)


def _conv(x: tf.Tensor, filters: int, kernel: Any, **options: Any) -> tf.Tensor:
    return _layers.conv2d(x, filters, kernel, padding="same", use_bias=False, **options)


def _prelu(x: tf.Tensor) -> tf.Tensor:
    v1 = tf.compat.v1
    with v1.variable_scope(None, default_name="prelu"):
        slope = v1.get_variable("alpha", x.shape[3], x.dtype, v1.constant_initializer(0.25))
    return tf.nn.relu(x) - slope * tf.nn.relu(-x)


def _upsample(x: tf.Tensor) -> tf.Tensor:
    """Doubles the height and the width, by repeating each pixel."""
    _, height, width, channels = x.shape
    repeated = tf.tile(tf.reshape(x, [-1, 1, width, 1, channels]), [1, 2, 1, 2, 1])
    return tf.reshape(repeated, [-1, 2 * height, 2 * width, channels])
