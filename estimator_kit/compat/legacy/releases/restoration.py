"""Restores, in order, all that code for TensorFlow 2.0 to 2.15 needs."""

from estimator_kit.compat.legacy.releases import (
    arguments,
    history,
    keras_answers,  # noqa: F401  (Its import declares its changes.)
    keras_behaviour,
    keras_callbacks,  # noqa: F401
    lost_layers,
    lost_methods,
    lost_names,
    mixed_precision,
    old_pictures,  # noqa: F401
    optimizers,
    public_modules,
    saved_graphs,  # noqa: F401
    written_for,
)


def restore() -> None:
    """Applies what every release needs, and then what only the named one does."""
    # First, so that each name is changed in the one module that every import gives.
    public_modules.share()
    lost_names.restore()
    public_modules.share()  # Some of those names are modules.
    lost_layers.make_loadable()
    lost_methods.restore()
    mixed_precision.restore()
    arguments.restore()
    optimizers.restore()
    keras_behaviour.restore()
    history.restore()
    if written_for.named():
        public_modules.serve_the_release()
