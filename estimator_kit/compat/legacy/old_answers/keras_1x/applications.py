"""Gives the MobileNets their first layer back, so that layers keep their names and places."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import patch
from estimator_kit.compat.legacy.views import View

_STEMS = [
    patch(f"applications.{module}:VersionAwareLayers", "A layer of its own padded the picture")
    for module in ("mobilenet", "mobilenet_v2")
]


def restore() -> None:
    """Has each MobileNet pad before its first convolution."""
    for each in _STEMS:
        with each.applying() as modules:
            for module in modules:
                module.VersionAwareLayers = functools.partial(
                    View,
                    "layers",
                    module.VersionAwareLayers(),
                    Conv2D=functools.partial(_convolution, module),
                )


def _convolution(module: Any, *args: Any, name: str | None = None, **kwargs: Any) -> Any:
    layers = tf.compat.v1.keras.layers
    if name not in ("conv1", "Conv1"):
        return layers.Conv2D(*args, name=name, **kwargs)

    def pad_and_convolve(x: Any) -> Any:
        # The first MobileNet padded pictures of odd sizes as it did those of even ones.
        margins = ((0, 1), (0, 1)) if name == "conv1" else module.imagenet_utils.correct_pad(x, 3)
        padded = layers.ZeroPadding2D(margins, name=f"{name}_pad")(x)
        return layers.Conv2D(*args, name=name, **{**kwargs, "padding": "valid"})(padded)

    return pad_and_convolve
