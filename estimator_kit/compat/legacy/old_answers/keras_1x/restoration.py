"""Applies all of this package."""

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x import (  # noqa: F401
    applications,
    arguments,
    backend,
    callbacks,
    checks,
    configs,
    layers,
    losses,
    lost_names,
    metrics,
    models,
    names,
    optimizers,
    preprocessing,
    recurrent,
    replacing,
)


def restore() -> None:
    """Patches each Keras 2 that is loaded. Importing a module above declares its functions."""
    dir(tf.compat.v1.keras.layers)  # Loads the API, whose names are to change too.
    for module in (
        checks,
        names,
        configs,
        losses,
        layers,
        recurrent,
        models,
        applications,
        lost_names,
    ):
        module.restore()
    replacing.install()
