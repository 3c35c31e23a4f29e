"""ResNet (He et al., 2015), with the strides and padding of torchvision and `timm`."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.pretrained.architecture import Config
from estimator_kit.pretrained.resnet import DEFAULTS, DEPTHS, EXPANSION
from model_fns import guards
from model_fns.networks import pretrained
from model_fns.networks.inputs import as_images

_v1 = tf.compat.v1

_BRIGHTEST = 8.0  # Leaves room for what a `preprocess` adds, and still catches pixels up to 255.


def resnet18(
    images: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    dropout: float = 0.0,
) -> tf.Tensor:
    """ResNet-18, for pixels from 0 to 1. It normalises them as its pretrained model expects."""
    return _ResNet("resnet18", training, dtype)(images, num_outputs, dropout)


def resnet50(
    images: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    dropout: float = 0.0,
) -> tf.Tensor:
    """ResNet-50, for pixels from 0 to 1. It normalises them as its pretrained model expects."""
    return _ResNet("resnet50", training, dtype)(images, num_outputs, dropout)


@dataclasses.dataclass(frozen=True)
class _ResNet:
    """Builds either depth of ResNet, in its pretrained model's widths if there is one."""

    name: str
    training: bool
    dtype: tf.DType

    def __call__(self, images: Any, num_outputs: int, dropout: float) -> tf.Tensor:
        given = pretrained.config_for(self.name)
        config = given or DEFAULTS
        x = as_images(images, self.name, 1, tf.float32)
        if given:
            x = self._checked_pixels(x)
        x = tf.cast(_standardized(x, config), self.dtype)
        with _v1.variable_scope("resnet"):
            x = tf.nn.relu(self._layer(x, config["stem"], 7, 2, "conv1"))
            # Zeros do for padding, as nothing is negative.
            x = tf.nn.max_pool2d(_padded(x, 1), 3, 2, "VALID")
            for stage, channels in enumerate(config["channels"]):
                for block in range(DEPTHS[self.name][stage]):
                    with _v1.variable_scope(f"layer{stage + 1}/{block}"):
                        x = self._block(x, channels, stride=2 if stage > 0 and block == 0 else 1)
            x = tf.reduce_mean(tf.cast(x, tf.float32), [1, 2])
            if self.training and dropout:
                x = tf.nn.dropout(x, dropout)
            start = _v1.random_normal_initializer(stddev=0.01)
            return _v1.layers.dense(x, num_outputs, kernel_initializer=start, name="fc")

    def _checked_pixels(self, images: tf.Tensor) -> tf.Tensor:
        """Refuses images whose channels or range a pretrained model does not know."""
        if images.shape[3] not in (1, 3):
            raise UsageError(
                f"A pretrained {self.name} takes grey or RGB images with the channels last, but an "
                f"example has shape {images.shape[1:]}. Convert them, or leave out --pretrained."
            )
        problem = (
            f"A pretrained {self.name} takes floats from 0 to 1, not up to 255. Divide by 255."
        )
        is_scaled = tf.reduce_max(tf.abs(images), [1, 2, 3], keepdims=True) <= _BRIGHTEST
        return images * guards.ones_where(is_scaled, problem)

    def _block(self, x: tf.Tensor, channels: int, stride: int) -> tf.Tensor:
        """Adds a residual block: a basic one for ResNet-18, and a bottleneck for ResNet-50."""
        width = channels * EXPANSION[self.name]
        if width == channels:
            layers = [(channels, 3, stride), (width, 3, 1)]
        else:
            layers = [(channels, 1, 1), (channels, 3, stride), (width, 1, 1)]
        branch = x
        for number, layer in enumerate(layers[:-1], 1):
            branch = tf.nn.relu(self._layer(branch, *layer, f"conv{number}"))
        branch = self._layer(branch, *layers[-1], f"conv{len(layers)}", starts_at_zero=True)
        if stride > 1 or x.shape[3] != width:
            x = self._layer(x, width, 1, stride, "downsample_conv")
        return tf.nn.relu(x + branch)

    def _layer(
        self,
        x: tf.Tensor,
        width: int,
        size: int,
        stride: int,
        name: str,
        starts_at_zero: bool = False,
    ) -> tf.Tensor:
        """Adds a convolution and its batch norm.

        `starts_at_zero` zeroes the norm's scale, as a block that starts as the identity trains
        sooner.
        """
        start = _v1.variance_scaling_initializer(2.0, "fan_out")
        kernel = _v1.get_variable(
            f"{name}/kernel", [size, size, x.shape[3], width], tf.float32, start
        )
        # With a stride, TensorFlow's own padding is lopsided.
        x, padding = (x, "SAME") if stride == 1 else (_padded(x, size // 2), "VALID")
        return _v1.layers.batch_normalization(
            tf.nn.conv2d(x, tf.cast(kernel, x.dtype), stride, padding),
            momentum=0.9,
            epsilon=1e-5,
            gamma_initializer=_v1.zeros_initializer() if starts_at_zero else _v1.ones_initializer(),
            training=self.training,
            name=name.replace("conv", "bn"),
        )


def _standardized(images: tf.Tensor, config: Config) -> tf.Tensor:
    """Standardizes each channel, which also broadcasts grey to RGB."""
    if images.shape[3] not in (1, 3):
        return images  # Other channels have no known mean.
    return (images - config["mean"]) / config["std"]


def _padded(x: tf.Tensor, margin: int) -> tf.Tensor:
    return tf.pad(x, [[0, 0], [margin, margin], [margin, margin], [0, 0]]) if margin else x
