"""Runs the network once, in the chosen precision."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import savers
from estimator_kit.compat.model import batch_norm, keras_layers, seeds
from estimator_kit.compat.model.feature_columns import FeatureColumns
from estimator_kit.compat.model.keras_weights import LoadedWeights
from estimator_kit.contract.errors import UsageError
from estimator_kit.pretrained.model import Pretrained
from model_fns.networks import canned, kinds, pretrained
from model_fns.objective import Objective
from model_fns.replicas import replica_count

_v1 = tf.compat.v1

PRECISIONS = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Pass:
    """The outputs of one call of the network, and the layers and variables that it made."""

    outputs: Any
    layers: keras_layers.CalledLayers
    loaded: LoadedWeights
    weight_names: list[str]
    """The names of the network's variables, without an optimizer's. Empty unless pretrained."""

    def penalties(self) -> list[tf.Tensor]:
        """Returns the regularization losses, of version 1's layers and of Keras's."""
        return [*_v1.losses.get_regularization_losses(), *self.layers.losses()]

    def penalty(self) -> tf.Tensor:
        """Returns the sum of the regularization losses, as a float32 scalar."""
        return tf.add_n([0.0, *(tf.reduce_sum(tf.cast(x, tf.float32)) for x in self.penalties())])

    def updates(self) -> list[Any]:
        """Returns the ops that must run with a training step, such as batch norm's."""
        return [*_v1.get_collection(_v1.GraphKeys.UPDATE_OPS), *self.layers.updates()]

    def trainable_variables(self) -> list[tf.Variable]:
        """Returns the trainable variables, without those of frozen Keras layers.

        Keras leaves a variable in the collection when its layer is frozen later.
        """
        frozen = {id(variable) for variable in self.layers.frozen_variables()}
        return [variable for variable in _v1.trainable_variables() if id(variable) not in frozen]


@dataclasses.dataclass(frozen=True)
class Forward:
    """A network with its settings. Calling it adds one pass to the current graph."""

    network: Any
    objective: Objective
    precision: str
    sync_batch_norm: bool
    pretrained: Pretrained | None = None
    feature_columns: FeatureColumns | None = None

    def __post_init__(self) -> None:
        kinds.check(self.network)
        if self.precision not in PRECISIONS:
            raise UsageError(
                f"There is no precision {self.precision!r}. Use one of {', '.join(PRECISIONS)}."
            )

    def __call__(self, inputs: Any, training: bool, params: Any) -> Pass:
        """Calls the network, and returns its outputs as float32 with what it made."""
        dtype = tf.as_dtype(self.precision)
        loaded = LoadedWeights()
        offered = {
            "num_outputs": self.objective.num_outputs,
            "training": training,
            "is_training": training,
            "params": params,
            "dtype": dtype,
            "feature_columns": self.feature_columns,
        }
        replicas = replica_count(params) if training and self.sync_batch_norm else 1
        with (
            seeds.initializers_follow_graph_seed(),
            keras_layers.watch() as layers,
            loaded.recording(),
            batch_norm.over_replicas(replicas),
            _float32_variables(dtype),
            pretrained.using(self.pretrained),
        ):
            if self.feature_columns and not kinds.takes_feature_columns(self.network):
                inputs = canned.input_layer(inputs, self.feature_columns, dtype)
            elif dtype != tf.float32 and not self.feature_columns:
                inputs = _cast_floats(inputs, dtype)
            outputs = kinds.call(self.network, inputs, offered)
        names = savers.by_saved_name(_v1.global_variables()) if self.pretrained else {}
        names.pop("global_step", None)
        outputs = self.objective.in_label_units(_cast_floats(outputs, tf.float32))
        return Pass(outputs, layers, loaded, list(names))


@contextlib.contextmanager
def _float32_variables(dtype: tf.DType) -> Iterator[None]:
    """Keeps new variables float32 while the layers compute in `dtype`.

    It also makes them resource variables, which a TPU, a loop and a function all need.
    """
    with contextlib.ExitStack() as stack:
        scope = _v1.get_variable_scope()
        stack.enter_context(
            _v1.variable_scope(scope, use_resource=True, auxiliary_name_scope=False)
        )
        if dtype == tf.bfloat16:
            stack.enter_context(_v1.tpu.bfloat16_scope())
            stack.enter_context(keras_layers.policy("mixed_bfloat16"))
        yield


def _cast_floats(structure: Any, dtype: tf.DType) -> Any:
    def cast(x: Any) -> Any:
        return tf.cast(x, dtype) if tf.is_tensor(x) and x.dtype.is_floating else x

    return tf.nest.map_structure(cast, structure)
