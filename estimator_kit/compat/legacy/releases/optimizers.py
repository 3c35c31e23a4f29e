"""Gives code Keras's optimizers as they were up to 2.10, where it was written for those.

2.11 put other classes behind the same names, and kept the old ones in `optimizers.legacy`. The new
ones ignore `lr=`, refuse `decay=`, round otherwise and have other variables.

If no release is named, code that can only work with the old classes gets them. Code that works
with both, to different results, is stopped.
"""

import contextvars
import inspect
import sys
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from estimator_kit.compat.legacy.releases import history, pins, written_for
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

REPLACED_IN = "2.11"

# Each class that was replaced, and its module in Keras's source.
_MODULES = {
    "Adadelta": "adadelta", "Adagrad": "adagrad", "Adam": "adam", "Adamax": "adamax",
    "Ftrl": "ftrl", "Nadam": "nadam", "RMSprop": "rmsprop", "SGD": "sgd",
}  # fmt: skip
_ONLY_OF_THE_OLD = {"decay", "gradient_aggregator", "gradient_transformers"}

_CLASSES = history.patch(
    REPLACED_IN,
    f"tensorflow:keras.optimizers.{','.join(_MODULES)},Optimizer",
    "these were the classes that are now in `optimizers.legacy`",
)
_NEW = Patch(
    "keras.optimizers.optimizer:Optimizer.__new__",
    Scope.TF2,
    "Makes the optimizer of 2.10 where only that one works, as with `decay=`",
    adds=True,
    on_demand=True,
)
_CONSTRUCTORS = [
    Patch(
        f"keras.optimizers.{module}:{name}.__init__",
        Scope.TF2,
        "Stops at `lr=` if no release is named, as 2.10 obeyed it and 2.11 ignores it",
        on_demand=True,
    )
    for name, module in _MODULES.items()
]
_CANNED = Patch(
    "estimator.canned.optimizers:get_optimizer_instance_v2",
    Scope.TF2,
    "Canned Estimators refuse the optimizers of 2.11, so they get those of 2.10",
    on_demand=True,
)

_is_for_a_canned_estimator = contextvars.ContextVar("is_for_a_canned_estimator", default=False)


def restore() -> None:
    """Gives the named release's classes their names, or prepares for code of any release."""
    if history.is_before(REPLACED_IN):
        _CLASSES.set(*(getattr(tf.keras.optimizers.legacy, name) for name in _CLASSES.names))
    elif written_for.named() is None:
        _NEW.set(staticmethod(_new))
        for patch in _CONSTRUCTORS:
            patch.wrap(_unless_the_rate_is_in_doubt)
        _CANNED.wrap(_for_a_canned_estimator)


@history.before(REPLACED_IN, "keras.optimizers:deserialize", 'a name like "adam" gave an old class')
@history.before(REPLACED_IN, "tensorflow:keras.optimizers.deserialize", "it gave an old class")
def _deserialize(deserialize: Any, *args: Any, **kwargs: Any) -> Any:
    return deserialize(*args, **{**kwargs, "use_legacy_optimizer": True})


@history.before(
    "2.3",
    "keras.optimizers.legacy.adagrad:Adagrad.from_config",
    "the accumulator started at 0, unless the config had a value",
)
def _start_at_zero(make: Any, config: dict[str, Any], custom_objects: Any = None) -> Any:
    return make({"initial_accumulator_value": 0.0, **config}, custom_objects)


@history.before(
    "2.4",
    "keras.optimizers.legacy.optimizer_v2:OptimizerV2._transform_gradients",
    "`apply_gradients` paid no attention to `clipnorm` and `clipvalue`",
)
def _leave_unclipped(_: Any, optimizer: Any, pairs: Any) -> Any:
    return pairs


@history.before(
    "2.4",
    "keras.optimizers.legacy.optimizer_v2:OptimizerV2._compute_gradients",
    "`minimize` clipped the gradients as it computed them",
)
def _compute_and_clip(compute: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    pairs = compute(optimizer, *args, **kwargs)
    return [(clipped(optimizer, gradient), variable) for gradient, variable in pairs]


@history.before(
    "2.4",
    "keras.optimizers.legacy.optimizer_v2:OptimizerV2.get_gradients",
    "it clipped the gradients",
)
def _get_and_clip(get: Any, optimizer: Any, loss: Any, params: Any) -> Any:
    return [clipped(optimizer, gradient) for gradient in get(optimizer, loss, params)]


def clipped(optimizer: Any, gradient: Any) -> Any:
    """Returns a gradient within the optimizer's `clipnorm`, and then within its `clipvalue`."""
    if gradient is not None and optimizer.clipnorm is not None:
        gradient = tf.clip_by_norm(gradient, optimizer.clipnorm)
    if gradient is not None and optimizer.clipvalue is not None:
        gradient = tf.clip_by_value(gradient, -optimizer.clipvalue, optimizer.clipvalue)
    return gradient


def _new(cls: type, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of `__new__`. Python skips `__init__` if the result is of another class."""
    needs_the_old = _is_for_a_canned_estimator.get() or not _ONLY_OF_THE_OLD.isdisjoint(kwargs)
    if needs_the_old and _was_replaced(cls):
        return getattr(tf.keras.optimizers.legacy, cls.__name__)(*args, **kwargs)
    for ancestor in cls.__mro__:
        if "update_step" in vars(ancestor):
            break
        if "_resource_apply_dense" in vars(ancestor):
            raise _in_doubt(
                f"Up to TensorFlow 2.10, Keras called {ancestor.__name__}._resource_apply_dense. "
                "From 2.11 on, it does not."
            )
    return object.__new__(cls)


def _was_replaced(cls: type) -> bool:
    return cls.__name__ in _MODULES and cls is getattr(tf.keras.optimizers, cls.__name__)


def _unless_the_rate_is_in_doubt(initialize: Any, *args: Any, **kwargs: Any) -> None:
    if kwargs.get("lr") is not None:
        given = inspect.signature(initialize).bind(*args, **kwargs)
        given.apply_defaults()
        old, new = kwargs["lr"], given.arguments["learning_rate"]
        if not (isinstance(old, float) and old == new):
            raise _in_doubt(
                f"{type(args[0]).__name__}(lr={old}) trains at that rate up to TensorFlow 2.10. "
                f"From 2.11 on, it ignores lr= and trains at {new}."
            )
    initialize(*args, **kwargs)


def _in_doubt(difference: str) -> UsageError:
    """Returns the error that asks for the release, with the project's own pin if it has one."""
    message = (
        f"{difference} Name the release that the code was written for, before the script's name: "
        "--written-for=2.10 or an earlier one for the first, --written-for=2.11 or a later one for "
        "the second. ESTIMATOR_KIT=2.10 and install(written_for='2.10') say the same."
    )
    pin = pins.find("tensorflow", sys.argv[0] if sys.argv else ".")
    if pin and (release := pin.best_of(list(written_for.LAST_PATCHES))):
        message += f" The project asks for {pin}, which suggests --written-for={release}."
    return UsageError(message)


def _for_a_canned_estimator(get: Any, opt: Any, learning_rate: Any = None) -> Any:
    """Returns a canned Estimator's optimizer, with the old class in place of a new one."""
    if _was_replaced(type(opt)) and not (opt.weight_decay or opt.use_ema):
        with context.eager_mode():  # It was made outside the graph, and so were its variables.
            opt = tf.keras.__internal__.optimizers.convert_to_legacy_optimizer(opt)
    token = _is_for_a_canned_estimator.set(True)
    try:
        return get(opt, learning_rate)
    finally:
        _is_for_a_canned_estimator.reset(token)
