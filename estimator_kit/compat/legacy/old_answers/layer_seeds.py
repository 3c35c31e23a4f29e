"""Has Keras's noise and recurrent dropout take their seeds from NumPy, as they did until 2.7.

So `np.random.seed` made them repeatable, and a script's later draws from NumPy came after theirs.
The functions of Keras's backend still do that, and here stand in for a layer's own generator.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

REASON = "without a seed, it drew one from NumPy"
MASKS = "layers.rnn.dropout_rnn_cell_mixin:_generate_dropout_mask"
NOISE_LAYERS = (
    "layers.regularization.alpha_dropout:AlphaDropout.call",
    "layers.regularization.gaussian_dropout:GaussianDropout.call",
    "layers.regularization.gaussian_noise:GaussianNoise.call",
)


def draw_masks(today: Callable[..., Any], _: Any, *args: Any, **kwargs: Any) -> Any:
    """Makes a recurrent cell's dropout masks."""
    return today(tf.keras.backend, *args, **kwargs)


def add_noise(today: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls a layer of noise."""
    if layer.seed is not None:
        return today(layer, *args, **kwargs)
    own = vars(layer)["_random_generator"]
    vars(layer)["_random_generator"] = tf.keras.backend
    try:
        return today(layer, *args, **kwargs)
    finally:
        vars(layer)["_random_generator"] = own
