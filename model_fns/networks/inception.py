"""InceptionV3, as DeepVariant uses it."""

import warnings
from typing import Any

import tensorflow as tf
import tf_keras

from model_fns.networks import kinds
from model_fns.networks.inputs import as_images


def inception_v3(
    images: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    dropout: float = 0.2,
) -> tf.Tensor:
    """tf_keras's InceptionV3 from random weights, on any number of channels."""

    def model(input_shape: tuple[int, ...]) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This model usually expects 1 or 3 input channels")
            body = tf_keras.applications.InceptionV3(
                include_top=False, weights=None, input_shape=input_shape, pooling="avg"
            )
        dropped = tf_keras.layers.Dropout(dropout)(body.output)
        return tf_keras.Model(
            body.input, tf_keras.layers.Dense(num_outputs, name="logits")(dropped)
        )

    return kinds.call(model, as_images(images, "inception_v3", 75, dtype), {"training": training})
