"""Applies all that gives code for 1.x its old answers."""

# Importing a subject's module declares its functions.
from estimator_kit.compat.legacy.old_answers import (
    images,  # noqa: F401
    namespace,
)


def restore() -> None:
    """Gives `tf.compat.v1` the answers of 1.15."""
    namespace.install()
