"""Joins the revived Estimator to the TPU back ends."""

import functools


@functools.cache
def install() -> None:
    """Brings `tf.estimator` back, and makes `virtual://N` a TPU address.

    Imports TensorFlow if need be. Calling it again does nothing.

    Raises:
        ImportError: TensorFlow or tf-keras has the wrong version.
    """
    from estimator_kit.compat import revive

    revive.estimator()

    from estimator_kit.compat import schemes
    from estimator_kit.tpu.virtual.backend import VirtualTPU

    schemes.register("virtual", VirtualTPU)
