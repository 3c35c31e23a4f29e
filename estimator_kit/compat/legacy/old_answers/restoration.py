"""Applies all that gives TensorFlow's own API its old answers."""

from estimator_kit.compat.legacy.old_answers import graphs, namespace, tools

# Importing a module declares its functions. The last wrap the first, and so get a call first.
# isort: off
from estimator_kit.compat.legacy.old_answers.functions import (  # noqa: F401
    arithmetic,
    arrays,
    boxes,
    gradients,
    images,
    linear_algebra,
    networks,
    dtypes,
    op_names,
    arguments,
)

# isort: on
from estimator_kit.compat.legacy.old_answers.stateful import datasets, files, training, variables


def restore_for_every_release() -> None:
    """Undoes what has changed in classes since 2.15."""
    for module in (datasets, files, training, gradients, tools):
        module.restore()


def restore_for_tensorflow_1() -> None:
    """Gives `tf.compat.v1` the answers of 1.15."""
    graphs.restore()
    for module in (graphs, datasets, training, variables, tools):
        module.restore_for_tensorflow_1()
    namespace.install()


def restore_for_tensorflow_2() -> None:
    """Gives `tf` the answers of the named release, or of 2.15."""
    graphs.restore()
    namespace.install()
