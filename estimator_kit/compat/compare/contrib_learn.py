"""Has the calls of `tf.contrib.learn`'s own Estimators measured, as calls of today's kind.

Those are older than `tf.estimator`, and have loops of their own. Each call goes to a twin: a
`tf.estimator.Estimator` that builds the same graph in the same model directory.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator

import tensorflow.compat.v1 as tf

from .calls import stand_ins
from .patching import by_name, declare, wrap

_MODULE = "tensorflow.contrib.learn.python.learn.estimators.estimator"
_CALLS = f"{_MODULE}:BaseEstimator._evaluate_model,_infer_model,_train_model"
_EXPORT = f"{_MODULE}:Estimator.export_savedmodel"
declare("sys:meta_path", "Measures the calls of `tf.contrib.learn`'s Estimators, once they load")
_OWN_LOSS = "loss of the model"
"""The name for a metric "loss", which `tf.estimator` reserves."""


def apply_patches(on_export: Callable[..., Any]) -> None:
    """Takes over the calls, once the script imports those Estimators."""

    def call(real: Any, learner: Any, *args: Any, **kwargs: Any) -> Any:
        given = by_name(real, (learner, *args), kwargs)
        by_method = {"_train_model": _fit, "_evaluate_model": _evaluate, "_infer_model": _predict}
        return by_method[real.__name__](learner, given)

    def export(real: Any, learner: Any, *args: Any, **kwargs: Any) -> Any:
        def as_todays(estimator: Any, input_receiver_fn_map: Any) -> Any:
            return real(learner, *args, **kwargs)

        given = by_name(real, (learner, *args), kwargs)
        return on_export(as_todays, _twin(learner), given["serving_input_fn"])

    def patch(_: Any) -> None:
        wrap(_CALLS, call)
        wrap(_EXPORT, export)

    # Every TensorFlow depends on `wrapt`.
    importlib.import_module("wrapt").register_post_import_hook(patch, _MODULE)


def _fit(learner: Any, given: dict[str, Any]) -> None:
    _twin(learner).train(given["input_fn"], hooks=given["hooks"])


def _evaluate(learner: Any, given: dict[str, Any]) -> tuple[dict[str, Any], int]:
    metrics = _twin(learner, given["metrics"]).evaluate(
        given["input_fn"],
        steps=given["steps"] or None,
        hooks=[*(given["hooks"] or ()), *_feeding(given["feed_fn"])],
        checkpoint_path=given["checkpoint_path"],
        name=given["name"],
    )
    metrics["loss"] = metrics.pop(_OWN_LOSS)
    return metrics, metrics["global_step"]


def _predict(learner: Any, given: dict[str, Any]) -> Any:
    batches = _predicted_batches(learner, given)
    if not given["as_iterable"]:
        with contextlib.closing(batches):
            return next(batches, None)
    if given["iterate_batches"]:
        return batches
    return (row for batch in batches for row in _rows(batch))


def _predicted_batches(learner: Any, given: dict[str, Any]) -> Any:
    """Yields only one batch if the input has neither queues nor feeds, as those Estimators do."""
    graph = _GraphOfTheCall()
    hooks = [graph, *_feeding(given["feed_fn"])]
    batches = _twin(learner).predict(
        given["input_fn"], given["outputs"] or None, hooks, yield_single_examples=False
    )
    with contextlib.closing(batches):
        for batch in batches:
            yield batch
            if learner._is_input_constant(given["feed_fn"], graph.graph):
                return


class _GraphOfTheCall(tf.train.SessionRunHook):
    def begin(self) -> None:
        """Notes the graph."""
        self.graph = tf.get_default_graph()


def _rows(batch: Any) -> Iterator[Any]:
    if isinstance(batch, dict):
        return (dict(zip(batch, values)) for values in zip(*batch.values()))
    return iter(batch)


def _feeding(feed_fn: Any) -> list[Any]:
    """Returns the hooks that feed arrays which the script gave in place of an input_fn."""

    def feeds() -> Any:
        try:
            return feed_fn()
        except StopIteration:
            raise tf.errors.OutOfRangeError(None, None, "The input has ended.") from None

    return [tf.train.FeedFnHook(feeds)] if feed_fn else []


def _twin(learner: Any, metrics: Any = None) -> Any:
    settings = [getattr(learner, name, None) for name in ("_model_fn", "params")]
    model_fn = functools.partial(_spec, learner, metrics, settings)
    return stand_ins.estimator_api().Estimator(model_fn, config=learner._config)


def _spec(learner: Any, metrics: Any, settings: Any, features: Any, labels: Any, mode: str) -> Any:
    """Builds the learner's graph. By `settings`, `loops` tells one model from another."""
    make_spec = functools.partial(stand_ins.estimator_api().EstimatorSpec, mode)
    if mode == "infer":
        ops = learner._get_predict_ops(features)
        return make_spec(predictions=ops.predictions, export_outputs={}, scaffold=ops.scaffold)
    learner._check_inputs(features, labels)
    if mode == "train":
        ops = learner._get_train_ops(features, labels)
        hooks = {name: getattr(ops, name) for name in ("training_hooks", "training_chief_hooks")}
        return make_spec(loss=ops.loss, train_op=ops.train_op, scaffold=ops.scaffold, **hooks)
    ops = learner._get_eval_ops(features, labels, metrics)
    pairs = {
        name: tuple(metric) if isinstance(metric, (list, tuple)) else (metric, tf.no_op())
        for name, metric in ops.eval_metric_ops.items()
    }
    pairs[_OWN_LOSS] = pairs.pop("loss")
    return make_spec(loss=ops.loss, eval_metric_ops=pairs, scaffold=ops.scaffold)
