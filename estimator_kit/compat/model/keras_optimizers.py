"""Runs a Keras 2 optimizer as a `tf.compat.v1.train.Optimizer`.

Keras has no public way to create a legacy optimizer's slots, or to read a schedule's current rate.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.model import replicas
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

_v1 = tf.compat.v1
_MERGE_CALL = Patch(
    "python.distribute.mirrored_strategy:MirroredExtended._use_merge_call",
    Scope.MODEL,
    "Has each replica apply a Keras optimizer alone, as they cannot meet inside a function",
)


class KerasAdapter(tf.compat.v1.train.Optimizer):
    """A v1 optimizer whose updates are those of the Keras optimizer that `create` makes.

    A given `learning_rate` replaces the Keras optimizer's own. The attribute of that name is the
    rate in force.
    """

    def __init__(self, create: Callable[[], Any], learning_rate: tf.Tensor | None = None) -> None:
        self._state: list[tf.Variable] = []
        self._keras: Any = None
        with self._creating_state():
            self._keras = keras = create()
        self._is_legacy = hasattr(keras, "_create_all_weights")
        if not self._is_legacy and not hasattr(keras, "_build_learning_rate"):
            raise UsageError(
                f"from_keras needs a tf_keras optimizer, not {type(keras).__module__}."
                f"{type(keras).__name__}. Keras 3 cannot run in an Estimator: import tf_keras."
            )
        if type(keras).__name__ == "Nadam" and not self._is_legacy:
            raise UsageError(
                "This Nadam counts its steps in Python, so it goes wrong in a graph. "
                "Use model_fns.optimizers.nadam, or tf_keras.optimizers.legacy.Nadam."
            )
        if getattr(keras, "use_ema", False):
            raise UsageError("Replace use_ema with model_fns.optimizers.with_moving_average.")
        super().__init__(use_locking=False, name=type(keras).__name__)
        own = keras._hyper["learning_rate"] if self._is_legacy else keras._learning_rate
        self._sets_rate = learning_rate is not None
        if self._sets_rate and callable(own):
            raise UsageError("The Keras optimizer has a schedule. Give no learning rate as well.")
        if learning_rate is None:
            with self._creating_state():
                step = keras.iterations
            learning_rate = tf.cast(own(step.read_value()) if callable(own) else own, tf.float32)
        self.learning_rate = learning_rate

    @override
    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: Any = None
    ) -> Any:
        pairs = [(gradient, x) for gradient, x in grads_and_vars if gradient is not None]
        variables = [variable for _, variable in pairs]
        with self._creating_state():
            if self._is_legacy:
                self._keras._create_all_weights(variables)
            else:
                self._keras.build(variables)

        # Keras counts on a function to run its assignments, and in the order written.
        @tf.function(autograph=False)
        def update(gradients: list[tf.Tensor], rate: tf.Tensor) -> tf.Tensor:
            if self._sets_rate:
                self._keras.learning_rate.assign(rate)
            self._keras.apply_gradients(
                list(zip(gradients, variables, strict=True)), experimental_aggregate_gradients=False
            )
            return tf.constant(True)

        gradients = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]
        if replicas.in_sync() > 1:
            gradients = replicas.totals(gradients)
        with _each_replica_by_itself():
            done = update(gradients, self.learning_rate)
        with tf.control_dependencies([done]):
            return tf.group(done if global_step is None else global_step.assign_add(1), name=name)

    @override
    def variables(self) -> list[tf.Variable]:
        return list(self._state)

    @contextlib.contextmanager
    def _creating_state(self) -> Iterator[None]:
        """Creates variables outside any loop, under names that are the same on every device."""

        settings: list[tf.Variable] = []

        def creator(create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
            if arguments.get("name") == "current_learning_rate":
                arguments["initial_value"] = 0.0  # Its own reads a variable that has no value yet.
            # Each replica makes the same update, so there is nothing to aggregate.
            plain = {"trainable": False, "aggregation": tf.VariableAggregation.NONE}
            variable = create(**arguments | plain | {"use_resource": True})
            self._state.append(variable)
            if arguments.get("name") in ("learning_rate", *getattr(self._keras, "_hyper", ())):
                settings.append(variable)
            return variable

        with (
            tf.init_scope(),
            _v1.name_scope("keras_optimizer/"),
            tf.variable_creator_scope(creator),
        ):
            yield
            # A checkpoint must not bring back the settings of an earlier run.
            firsts = {id(replicas.first_copy(each)) for each in settings}
            saved = _v1.get_collection_ref(_v1.GraphKeys.GLOBAL_VARIABLES)
            saved[:] = [each for each in saved if id(replicas.first_copy(each)) not in firsts]
            _v1.get_collection_ref(_v1.GraphKeys.LOCAL_VARIABLES).extend(settings)


def _each_replica_by_itself() -> Any:
    if not tf.distribute.has_strategy():
        return contextlib.nullcontext()
    extended = tf.distribute.get_strategy().extended
    return _MERGE_CALL.replaced(lambda: False, on=extended)
