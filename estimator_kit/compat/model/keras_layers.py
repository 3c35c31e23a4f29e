"""Collects the updates and losses of the Keras layers that a function calls.

`tf.layers` puts its own in graph collections. A Keras layer keeps them to itself, and nothing
lists the layers in a graph, so their `__call__` is wrapped to take note.
"""

import contextlib
import contextvars
import importlib
import traceback
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.model import replicas
from estimator_kit.compat.patches import Patch, Scope, keras_packages
from estimator_kit.contract.errors import UsageError

KERAS_3_ADVICE = (
    "This is Keras 3, which cannot run in an Estimator's graph. Replace `import keras` with "
    "`import tf_keras as keras`, or use tf.keras."
)
_STANDALONE_ADVICE = (
    "This is standalone Keras, whose layers would lose their updates and losses in a built "
    "model_fn. Use tf.keras, or set ESTIMATOR_KIT_KERAS=tf.keras to make `import keras` give it."
)
_CALL = Patch(
    "keras.engine.base_layer_v1:Layer.__call__",
    Scope.MODEL,
    "Notes the layers that are called, which keep their updates and losses to themselves",
)
_DTYPE_BEHAVIOUR = Patch(
    "keras.engine.base_layer_utils:V2_DTYPE_BEHAVIOR",
    Scope.MODEL,
    "Allows `bfloat16` under TensorFlow 1's behaviour too",
)


class CalledLayers:
    """The Keras layers that were called within `watch`. Its methods leave out `tf.layers`."""

    def __init__(self) -> None:
        self.layers: dict[int, Any] = {}

    def updates(self) -> list[Any]:
        """Returns the layers' update ops, such as those of batch norm's statistics."""
        pending = [update for layer in self._own() for update in layer._updates]
        return _on_real_inputs([each() if callable(each) else each for each in pending])

    def losses(self) -> list[tf.Tensor]:
        """Returns the layers' regularization penalties, and what they gave to `add_loss`."""
        penalties = [make() for layer in self._own() for make in layer._callable_losses]
        return _on_real_inputs([*penalties, *(x for layer in self._own() for x in layer._losses)])

    def frozen_variables(self) -> list[tf.Variable]:
        """Returns the weights of the layers that are not trainable."""
        frozen = [layer for layer in self._own() if not layer.trainable]
        return [variable for layer in frozen for variable in layer.weights]

    def _own(self) -> list[Any]:
        return [
            each for each in self.layers.values() if not getattr(each, "_is_legacy_layer", False)
        ]


_current: contextvars.ContextVar[CalledLayers | None] = contextvars.ContextVar(
    "layers", default=None
)


def is_layer(value: Any) -> bool:
    """Returns whether the value is a layer or a model of any Keras 2 that is loaded."""
    modules = (
        importlib.import_module(f"{name}.src.engine.base_layer") for name in keras_packages()
    )
    return isinstance(value, tuple(module.Layer for module in modules))


@replicas.shared_among_replicas
@contextlib.contextmanager
def policy(name: str) -> Iterator[None]:
    """Sets Keras's dtype policy. `set_global_policy` refuses under TensorFlow 1's behaviour."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_DTYPE_BEHAVIOUR.replaced(True))
        for package in keras_packages():
            module = importlib.import_module(f"{package}.src.mixed_precision.policy")
            stack.enter_context(module.policy_scope(module.Policy(name)))
        yield


@contextlib.contextmanager
def watch() -> Iterator[CalledLayers]:
    """Notes the layers that are called within the block. Raises UsageError on another Keras."""
    _CALL.wrap(_noted_call)
    called = CalledLayers()
    token = _current.set(called)
    try:
        with tf.variable_creator_scope(_refusing_other_keras):
            yield called
    except Exception as error:
        stack = traceback.walk_tb(error.__traceback__)
        if not isinstance(error, UsageError) and (advice := _advice_on_other_keras(stack)):
            raise UsageError(advice) from error
        raise
    finally:
        _current.reset(token)


def _refusing_other_keras(create: Any, **arguments: Any) -> Any:
    """Refuses Keras 3 and standalone Keras. Their layers would lose their updates and losses."""
    if advice := _advice_on_other_keras(traceback.walk_stack(None)):
        raise UsageError(advice)
    return create(**arguments)


def _advice_on_other_keras(stack: Iterator[tuple[Any, int]]) -> str:
    """Returns what to do if the stack passes through a Keras that is not `tf.keras`, or ""."""
    modules = [frame.f_globals for frame, _ in stack]
    if any(redirect.OLD_KERAS in module for module in modules):
        return _STANDALONE_ADVICE
    in_keras = any(module.get("__name__", "").startswith("keras.") for module in modules)
    return KERAS_3_ADVICE if in_keras and "keras" not in keras_packages() else ""


def _noted_call(call: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
    if called := _current.get():
        called.layers[id(layer)] = layer
    return call(layer, *args, **kwargs)


def _on_real_inputs(values: list[Any]) -> list[Any]:
    """Leaves out the values of the extra call that building a functional model makes."""
    return [value for value in values if value is not None and not _uses_keras_input(value)]


def _uses_keras_input(value: Any) -> bool:
    seen: set[tf.Operation] = set()
    pending = [getattr(value, "op", value)]
    while pending:
        op = pending.pop()
        if op.type == "Placeholder" and hasattr(op.outputs[0], "_keras_history"):
            return True
        sources = {*(tensor.op for tensor in op.inputs), *op.control_inputs} - seen
        seen |= sources
        pending.extend(sources)
    return False
