"""Joins a network, a head and an optimizer into a model_fn."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.model import replicas
from estimator_kit.compat.model.feature_columns import FeatureColumns
from estimator_kit.contract import infeed, receivers
from estimator_kit.contract.built import BuiltModelFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import split_mask
from estimator_kit.contract.lists import split_commas
from estimator_kit.pretrained.model import Pretrained
from model_fns import evaluation, shapes
from model_fns.forward import Forward, Pass
from model_fns.heads import classes
from model_fns.heads.base import Head, Tensors
from model_fns.networks import kinds
from model_fns.networks.pretrained import loader
from model_fns.objective import Batch, Objective
from model_fns.optimizers.factory import OptimizerFactory
from model_fns.optimizers.wrappers import averaged_scaffold
from model_fns.replicas import mean_over_replicas, on_tpu
from model_fns.schedules.plateau import EvaluationNotice, Plateau, PlateauHook
from model_fns.spec import make_spec
from model_fns.training import training_step

_Modes = tf.estimator.ModeKeys
_SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


def model_fn_builder(
    network: Any,
    head: Head | Mapping[str, Head],
    optimizer: Callable[[], Any],
    *,
    precision: str = "float32",
    sync_batch_norm: bool = True,
    head_weights: Mapping[str, float] | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    feature_columns: Any = None,
    ignore_features: Collection[str] = (),
    label_vocabulary: Sequence[str] | None = None,
) -> BuiltModelFn:
    """Returns a model_fn for a stock Estimator or TPUEstimator.

    Args:
        network: `tf.compat.v1.layers` code from the features to the head's inputs; a JAX
            `(init, apply)` tuple; a list of stages; or a factory, which takes no features and
            returns a tf_keras model or one of those. A function receives whichever of
            `num_outputs`, `training` or `is_training`, `params` and `dtype` it names, and a
            factory `input_shape`.
        head: the loss, predictions and metrics, such as `Classification(10)`. For a dict of
            labels, a dict with the head of each. They share out the network's outputs in their
            order, unless the network returns such a dict too.
        optimizer: one of `model_fns.optimizers`, or any function without arguments that returns
            a new `tf.compat.v1.train.Optimizer`.
        precision: "bfloat16" runs the network in that type. Variables and the loss stay float32.
        sync_batch_norm: whether batch norm spans a TPU's cores. Without, each has its own
            statistics, which is faster and unlike one device.
        head_weights: a factor for the loss of each label. The default is 1.
        pretrained: a model's name on Hugging Face, or its folder. It shapes `networks.bert`,
            `resnet18` or `resnet50`, and a new run starts from its weights.
        feature_columns: a list of `tf.feature_column`s, or a dict with a list for "linear" and one
            for "dnn". A network that names `feature_columns` gets them, as `wide_deep` and `mlp`
            do. Any other gets their `input_layer` in place of the features.
        ignore_features: the features that the network must not get, such as a row's key.
        label_vocabulary: the name of each class, for labels that come as text and for an
            export's `classes`.
    """
    objective = Objective.from_heads(head, head_weights)
    model = None if pretrained is None else Pretrained.load(pretrained)
    if feature_columns is None:  # A partial may have them.
        feature_columns = getattr(network, "keywords", {}).get("feature_columns")
    columns = None if feature_columns is None else FeatureColumns.parse(feature_columns)
    forward = Forward(network, objective, precision, sync_batch_norm, model, columns)
    factory = OptimizerFactory.from_callable(optimizer)
    ignored = split_commas(ignore_features) if isinstance(ignore_features, str) else ignore_features
    names = None if label_vocabulary is None else list(label_vocabulary)
    return _ModelFn(forward, head, factory, frozenset(ignored), names)


@dataclasses.dataclass(frozen=True)
class _ModelFn(BuiltModelFn):
    """The model_fn that `model_fn_builder` returns. Each mode has a method for its fields."""

    _forward: Forward
    head: Head | Mapping[str, Head]
    _optimizer: OptimizerFactory
    _ignored: frozenset[str]
    _classes: list[str] | None

    @property
    def __name__(self) -> str:
        return kinds.describe(self._forward.network)

    @override
    def __call__(
        self, features: Any, labels: Any, mode: str, params: Any, config: Any = None
    ) -> Any:
        forward = self._forward_for(config.model_dir if config else None)
        model = dataclasses.replace(self, _forward=forward)
        fields = model._fields(features, labels, mode, params or {}, config)
        return make_spec(mode, params or {}, config=config, **fields)

    @override
    def forward_pass(self, features: Any, training: bool, params: Any) -> Pass:
        return self._forward_for(params.get("model_dir"))(self._inputs(features), training, params)

    @override
    def sidecars(self) -> Mapping[str, str]:
        return self._forward.pretrained.sidecars() if self._forward.pretrained else {}

    @override
    def label_weights(self, labels: Any) -> Any:
        return self._objective.weights(None, labels)

    @override
    def check_label(self, label: int, place: str, name: str | None = None) -> None:
        self._objective.check_label(label, place, name)

    @property
    def _plateau(self) -> Plateau | None:
        return self._optimizer.schedule.plateau if self._optimizer.schedule else None

    @property
    def _objective(self) -> Objective:
        return self._forward.objective

    def _forward_for(self, model_dir: str | None) -> Forward:
        """Returns the network with the label scales that a model directory's weights have."""
        return dataclasses.replace(self._forward, objective=self._objective.scaled_as_in(model_dir))

    def _inputs(self, features: Any) -> Any:
        """Returns those of the features that the network gets."""
        if isinstance(features, Mapping):
            features = {name: x for name, x in features.items() if name not in self._ignored}
        inputs, _ = split_mask(features)
        # Columns find each feature by its name, even if the only one is called "inputs".
        return features if self._forward.feature_columns and tf.is_tensor(inputs) else inputs

    def _fields(
        self, features: Any, labels: Any, mode: str, params: Any, config: Any
    ) -> dict[str, Any]:
        features, labels = shapes.as_tensors(features), shapes.as_tensors(labels)
        inputs, mask = self._inputs(features), split_mask(features)[1]
        if mode == _Modes.PREDICT:
            return self._prediction_fields(inputs, mask, params)
        if on_tpu(params):
            infeed.check_infeed(features, labels)
        if labels is None:
            raise UsageError("Training and evaluation need labels, and the input has none.")
        if tf.is_tensor(labels) and labels.dtype == tf.string:
            labels = classes.numbered(labels, self._classes)
        batch = Batch(inputs, labels, self._objective.weights(features, labels))
        if mode == _Modes.EVAL:
            return self._evaluation_fields(batch, mask, params)
        return self._training_fields(batch, params, config)

    def _scaffold_fields(self, run: Pass, training: bool = False) -> dict[str, Any]:
        """Returns the spec's `scaffold_fn`, whose `init_fn` runs only without a checkpoint."""
        model = self._forward.pretrained
        averages = self._optimizer.averages and not training
        has_initial_weights = model is not None or (training and bool(run.loaded))
        if not has_initial_weights:
            return {"scaffold_fn": averaged_scaffold} if averages else {}

        def scaffold_fn() -> Any:
            load = loader(model, run.weight_names) if model else None

            def initialize(_: Any, session: Any) -> None:
                run.loaded.initialize(session)
                if load:
                    load(session)

            saver = averaged_scaffold().saver if averages else None
            return tf.compat.v1.train.Scaffold(init_fn=initialize, saver=saver)

        return {"scaffold_fn": scaffold_fn}

    def _prediction_fields(
        self, inputs: Any, mask: tf.Tensor | None, params: Any
    ) -> dict[str, Any]:
        run = self._forward(inputs, False, params)
        predictions = self._objective.predictions(run.outputs)
        fields = self._scaffold_fields(run)
        if on_tpu(params):
            return {"predictions": predictions, **fields}
        if mask is not None:  # A user's own input may be padded.
            predictions = {name: tf.boolean_mask(x, mask > 0) for name, x in predictions.items()}
        if names := self._classes or receivers.class_names.get(tf.compat.v1.get_default_graph()):
            served = receivers.named_predictions(predictions, names)
            fields["export_outputs"] = {_SIGNATURE: tf.estimator.export.PredictOutput(served)}
        return {"predictions": predictions, **fields}

    def _evaluation_fields(
        self, batch: Batch, mask: tf.Tensor | None, params: Any
    ) -> dict[str, Any]:
        if replicas.in_sync() > 1:
            raise UsageError("A built model_fn evaluates on one device. Leave out eval_distribute.")
        inputs, labels, weights = batch
        run = self._forward(inputs, False, params)
        losses = []
        for number, loss_sum in enumerate(self._objective.loss_sums(run.outputs, labels, weights)):
            own = tf.stack([loss_sum, tf.reduce_sum(weights[number])])
            # Both are means over the replicas, so their ratio is the mean over the global batch.
            loss, weight = tf.unstack(mean_over_replicas(own, params))
            losses.append(evaluation.loss_that_averages_exactly(loss, weight, f"loss_{number}"))
        is_real = tf.ones([shapes.size(weights[0])]) if mask is None else mask > 0
        sums = self._objective.sums(run.outputs, labels, weights)
        sums["examples"] = tf.reduce_sum(tf.cast(is_real, tf.float32))
        return {
            "loss": self._objective.reported(self._objective.total(losses) + run.penalty()),
            # `tf.estimator.add_metrics` reads these.
            "predictions": None if on_tpu(params) else self._objective.predictions(run.outputs),
            "eval_metrics": evaluation.eval_metrics(sums, self._metrics),
            "evaluation_hooks": [EvaluationNotice(self._plateau)] if self._plateau else [],
            **self._scaffold_fields(run),
        }

    def _metrics(self, totals: Tensors) -> Tensors:
        return {
            **self._objective.metrics(totals),
            "examples": tf.cast(totals["examples"], tf.int64),
        }

    def _training_fields(self, batch: Batch, params: Any, config: Any) -> dict[str, Any]:
        if self._optimizer.microbatches > 1 and config and config.num_ps_replicas:
            raise UsageError(
                "Microbatches do not work with parameter servers, where the workers would share "
                "their sums. Lower --train-batch-size instead, or use multi_worker."
            )
        with replicas.own_collections():
            step = training_step(self._forward, self._objective, self._optimizer, batch, params)
        fields = {"loss": step.scalars["loss"], "train_op": step.train_op, "scalars": step.scalars}
        fields |= self._scaffold_fields(step.forward_pass, training=True)
        if self._plateau:
            if config is None:
                raise UsageError("reduce_on_plateau needs the model directory. Pass `config` on.")
            self._plateau.check_metric(self._metric_names(step.forward_pass.outputs, batch))
            hook = PlateauHook(self._plateau, config.model_dir)
            fields["training_hooks"] = [hook] if config.is_chief else []
        return fields

    def _metric_names(self, outputs: Any, batch: Batch) -> list[str]:
        """Returns the names of the metrics, so that a misspelt one is refused before training.

        The heads compute them for one example of ones, in a scratch graph.
        """
        with tf.Graph().as_default():
            ones = tf.nest.map_structure(
                lambda x: tf.ones([1, *(size or 1 for size in (x.shape[1:] or ()))], x.dtype),
                (outputs, batch.labels, batch.weights),
            )
            sums = self._objective.sums(*ones)
            totals = {name: tf.cast(value, tf.float64) for name, value in sums.items()}
            return ["loss", *self._objective.metrics(totals)]
