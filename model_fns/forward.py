"""One pass through the network, in the chosen precision."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import savers
from estimator_kit.compat.model import batch_norm, keras_layers, seeds
from estimator_kit.compat.model.keras_weights import LoadedWeights
from estimator_kit.contract.errors import UsageError
from estimator_kit.pretrained.model import Pretrained
from model_fns.networks import kinds, pretrained
from model_fns.replicas import replica_count

_v1 = tf.compat.v1

PRECISIONS = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Pass:
    outputs: Any
    layers: keras_layers.CalledLayers
    loaded: LoadedWeights
    weight_names: list[str]
    """Those of the variables so far, which are the network's before an optimizer adds its own."""

    def penalties(self) -> list[tf.Tensor]:
        return [*_v1.losses.get_regularization_losses(), *self.layers.losses()]

    def penalty(self) -> tf.Tensor:
        return tf.add_n([0.0, *(tf.reduce_sum(tf.cast(x, tf.float32)) for x in self.penalties())])

    def updates(self) -> list[Any]:
        return [*_v1.get_collection(_v1.GraphKeys.UPDATE_OPS), *self.layers.updates()]

    def trainable_variables(self) -> list[tf.Variable]:
        """Keras leaves a variable in the collection when its layer is frozen later."""
        frozen = {id(variable) for variable in self.layers.frozen_variables()}
        return [variable for variable in _v1.trainable_variables() if id(variable) not in frozen]


@dataclasses.dataclass(frozen=True)
class Forward:
    network: Any
    num_outputs: int
    precision: str
    sync_batch_norm: bool
    pretrained: Pretrained | None = None

    def __post_init__(self) -> None:
        kinds.check(self.network)
        if self.precision not in PRECISIONS:
            raise UsageError(
                f"There is no precision {self.precision!r}. Use one of {', '.join(PRECISIONS)}."
            )

    def __call__(self, inputs: Any, training: bool, params: Any) -> Pass:
        dtype, loaded = tf.as_dtype(self.precision), LoadedWeights()
        offered = {"num_outputs": self.num_outputs, "training": training, "is_training": training}
        replicas = replica_count(params) if training and self.sync_batch_norm else 1
        with (
            seeds.initializers_follow_graph_seed(),
            keras_layers.watch() as layers,
            loaded.recording(),
            batch_norm.over_replicas(replicas),
            _float32_variables(dtype),
            pretrained.using(self.pretrained),
        ):
            inputs = inputs if dtype == tf.float32 else _floats_cast(inputs, dtype)
            outputs = kinds.call(self.network, inputs, offered | {"params": params, "dtype": dtype})
        names = savers.by_saved_name(_v1.global_variables()) if self.pretrained else {}
        names.pop("global_step", None)
        return Pass(_floats_cast(outputs, tf.float32), layers, loaded, list(names))


@contextlib.contextmanager
def _float32_variables(dtype: tf.DType) -> Iterator[None]:
    """Also makes them resource variables, which a TPU, a loop and a function all need."""
    with contextlib.ExitStack() as stack:
        scope = _v1.get_variable_scope()
        stack.enter_context(
            _v1.variable_scope(scope, use_resource=True, auxiliary_name_scope=False)
        )
        if dtype == tf.bfloat16:
            stack.enter_context(_v1.tpu.bfloat16_scope())
            stack.enter_context(keras_layers.policy("mixed_bfloat16"))
        yield


def _floats_cast(structure: Any, dtype: tf.DType) -> Any:
    def cast(x: Any) -> Any:
        return tf.cast(x, dtype) if tf.is_tensor(x) and x.dtype.is_floating else x

    return tf.nest.map_structure(cast, structure)
