"""Joins a network, a head and an optimizer into a model_fn."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit import contract
from estimator_kit.compat import keras_layers, seeds
from estimator_kit.contract import UsageError
from model_fns import evaluation
from model_fns.heads import Head
from model_fns.optimizers import OptimizerFactory
from model_fns.replicas import cross_shard, mean_over_replicas, on_tpu
from model_fns.spec import make_spec

_Modes = tf.estimator.ModeKeys
_NETWORK_ARGUMENTS = ("num_outputs", "training", "params")


def model_fn_builder(
    network: Callable[..., tf.Tensor], head: Head, optimizer: Callable[[], Any]
) -> "BuiltModelFn":
    """Returns a model_fn for a stock Estimator or TPUEstimator.

    Args:
        network: `tf.compat.v1.layers` code from features to the head's inputs. After the
            features, it receives whichever of `num_outputs`, `training` and `params` it names.
        head: the loss, predictions and metrics, such as `Classification(10)`.
        optimizer: one of `model_fns.optimizers`, or any function without arguments that returns
            a new `tf.compat.v1.train.Optimizer`.
    """
    contract.check_signature(network, "a network", 1, _NETWORK_ARGUMENTS)
    if not callable(optimizer):
        raise UsageError(
            "Each graph needs its own optimizer, so give a factory such as "
            f"model_fns.optimizers.adam(1e-3) or a lambda, not {type(optimizer).__name__}."
        )
    contract.check_signature(optimizer, "an optimizer factory", 0, ())
    return BuiltModelFn(network, head, optimizer)


@dataclasses.dataclass(frozen=True)
class BuiltModelFn:
    _network: Callable[..., tf.Tensor]
    head: Head
    _optimizer: Callable[[], Any]

    is_built_by_kit = True

    @property
    def __name__(self) -> str:
        return contract.name_of(self._network)

    def __call__(
        self, features: Any, labels: Any, mode: str, params: Any, config: Any = None
    ) -> Any:
        if mode != _Modes.PREDICT:
            contract.check_infeed(features, labels)
            if labels is None:
                raise UsageError("Training and evaluation need labels, and the input has none.")
        inputs, mask = contract.split_mask(features)
        with seeds.initializers_follow_graph_seed(), keras_layers.watch() as layers:
            outputs = contract.call_with_accepted(
                self._network,
                inputs,
                num_outputs=self.head.num_outputs,
                training=mode == _Modes.TRAIN,
                params=params,
            )
        if mode == _Modes.PREDICT:
            predictions = self.head.predictions(outputs)
            # The input is padded if a wrapper kept the mode from it, which a TPU's never is.
            if mask is not None and not on_tpu(params):
                predictions = _without_padding(predictions, mask)
            return make_spec(mode, params, predictions=predictions)

        losses = self.head.losses(outputs, labels)
        is_real = tf.ones_like(losses) if mask is None else tf.cast(mask, tf.float32)
        weights = is_real
        if isinstance(features, Mapping) and contract.WEIGHT_KEY in features:
            weights *= tf.reshape(tf.cast(features[contract.WEIGHT_KEY], tf.float32), [-1])
        loss_sum = tf.reduce_sum(tf.math.multiply_no_nan(losses, weights))
        penalty = tf.compat.v1.losses.get_regularization_loss()
        penalty += sum(tf.cast(tf.reduce_sum(each), tf.float32) for each in layers.losses())
        # Both are means over the replicas, so their ratio is the mean over the global batch.
        shared_loss, shared_weight = tf.unstack(
            mean_over_replicas(tf.stack([loss_sum, tf.reduce_sum(weights)]), params)
        )
        if mode == _Modes.EVAL:
            loss = evaluation.loss_that_averages_exactly(shared_loss, shared_weight) + penalty
            metrics = self._eval_metrics(outputs, labels, weights, is_real)
            return make_spec(mode, params, loss=loss, eval_metrics=metrics)

        loss = tf.math.divide_no_nan(shared_loss, shared_weight) + penalty
        own_loss = tf.math.divide_no_nan(loss_sum, tf.stop_gradient(shared_weight)) + penalty
        updates = [
            *tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.UPDATE_OPS),
            *layers.updates(),
        ]
        train_op, scalars = self._train(own_loss, updates, params, reported={"loss": loss})
        return make_spec(mode, params, config=config, loss=loss, train_op=train_op, scalars=scalars)

    def _eval_metrics(
        self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor, is_real: tf.Tensor
    ) -> Any:
        def finish(totals: evaluation.Tensors) -> evaluation.Tensors:
            return self.head.metrics(totals) | {"examples": tf.cast(totals["examples"], tf.int64)}

        examples = tf.reduce_sum(tf.cast(is_real > 0, tf.float32))
        sums = self.head.sums(outputs, labels, weights) | {"examples": examples}
        return evaluation.eval_metrics(sums, finish)

    def _train(
        self, loss: tf.Tensor, layer_updates: list[Any], params: Any, reported: dict[str, tf.Tensor]
    ) -> tuple[tf.Operation, dict[str, tf.Tensor]]:
        """Returns the train op, and the scalars to log."""
        if isinstance(self._optimizer, OptimizerFactory):
            optimizer, learning_rate = self._optimizer.with_learning_rate()
            reported = reported | {"learning_rate": learning_rate}
        else:
            optimizer = self._optimizer()
        optimizer = cross_shard(optimizer, params)
        # A TPU makes sparse gradients dense, and momentum treats the two kinds differently.
        gradients = [
            (tf.convert_to_tensor(gradient), variable)
            for gradient, variable in optimizer.compute_gradients(loss)
            if gradient is not None
        ]
        if not gradients:
            raise UsageError("The network's outputs depend on no trainable variable.")
        # What is logged must be read before anything that it depends on changes.
        with tf.control_dependencies(list(reported.values())):
            # The optimizer is not given the step, as some advance it and some do not.
            update = optimizer.apply_gradients(gradients)
        with tf.control_dependencies([update, *layer_updates]):
            advance = tf.compat.v1.train.get_or_create_global_step().assign_add(1)
        return tf.group(advance), reported


def _without_padding(predictions: dict[str, tf.Tensor], mask: tf.Tensor) -> dict[str, tf.Tensor]:
    return {name: tf.boolean_mask(rows, mask > 0) for name, rows in predictions.items()}
