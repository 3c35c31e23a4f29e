"""The old answers of Keras's metrics."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, restores


@restores("utils.metrics_utils:update_state_wrapper", "An update could be fetched for its value")
def _update_state_wrapper(today: Function, update_state_fn: Function) -> Function:
    results = []

    @functools.wraps(update_state_fn)
    def noting(*args: Any, **kwargs: Any) -> Any:
        results.append(update_state_fn(*args, **kwargs))
        return results[-1]

    wrapped = today(noting)

    def update(*args: Any, **kwargs: Any) -> Any:
        operation = wrapped(*args, **kwargs)
        result = results.pop()
        return operation if result is None else result

    return tf.__internal__.decorator.make_decorator(update_state_fn, update)


@restores(
    "utils.metrics_utils:update_confusion_matrix_variables",
    "It compared each prediction with each threshold, which rounds otherwise than buckets do",
)
def _update_confusion_matrix(today: Function, *args: Any, **kwargs: Any) -> Any:
    return today(*args, **{**kwargs, "thresholds_distributed_evenly": False})


@restores(
    "metrics.confusion_metrics:SensitivitySpecificityBase._find_max_under_constraint",
    "It took the threshold that came closest, not the best of those that suffice",
)
def _at_the_closest(
    _: Function, metric: Any, constrained: Any, dependent: Any, predicate: Any
) -> Any:
    return dependent[tf.argmin(tf.abs(constrained - metric.value), output_type=tf.int32)]


@restores("metrics.iou_metrics:MeanIoU.add_weight", "It counted in float64")
def _add_counts(today: Function, *args: Any, **kwargs: Any) -> Any:
    return today(*args, **{"dtype": tf.float64, **kwargs})


@restores("metrics.iou_metrics:MeanIoU.update_state", "It counted in float64")
def _count(
    today: Function, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    if metric.ignore_class is not None or not (metric.sparse_y_true and metric.sparse_y_pred):
        raise ValueError(
            "Under --tf1, MeanIoU takes only 1.15's arguments. Use IoU for the others."
        )
    y_true, y_pred = tf.reshape(y_true, [-1]), tf.reshape(y_pred, [-1])
    weights = None if sample_weight is None else tf.reshape(sample_weight, [-1])
    counts = tf.math.confusion_matrix(y_true, y_pred, metric.num_classes, weights, tf.float64)
    return metric.total_cm.assign_add(counts)


@restores("metrics.accuracy_metrics:BinaryAccuracy.__init__", "It took each row's mean first")
def _binary_accuracy(today: Function, metric: Any, *args: Any, **kwargs: Any) -> None:
    today(metric, *args, **kwargs)
    metric._fn = tf.keras.metrics.binary_accuracy


@restores(
    "utils.metrics_utils:sparse_categorical_matches,sparse_top_k_categorical_matches",
    "A column of labels gave a vector",
)
def _matches(today: Function, y_true: Any, y_pred: Any, *args: Any, **kwargs: Any) -> Any:
    y_true, y_pred = tf.convert_to_tensor(y_true), tf.convert_to_tensor(y_pred)
    if y_true.shape.rank is not None and y_true.shape.rank == y_pred.shape.rank:
        y_true = tf.squeeze(y_true, -1)
    return today(y_true, y_pred, *args, **kwargs)


@restores("metrics.accuracy_metrics:categorical_accuracy", "It broadcast the targets")
def _categorical_accuracy(_: Function, y_true: Any, y_pred: Any) -> Any:
    matches = tf.equal(tf.argmax(y_true, -1), tf.argmax(y_pred, -1))
    return tf.cast(matches, tf.keras.backend.floatx())


@restores("metrics.accuracy_metrics:sparse_categorical_accuracy", "It kept an axis of one step")
def _sparse_categorical_accuracy(_: Function, y_true: Any, y_pred: Any) -> Any:
    y_true, y_pred = tf.convert_to_tensor(y_true), tf.convert_to_tensor(y_pred)
    if y_true.shape.rank is not None and y_true.shape.rank == y_pred.shape.rank:
        y_true = tf.squeeze(y_true, -1)
    matches = tf.equal(y_true, tf.cast(tf.argmax(y_pred, -1), y_true.dtype))
    return tf.cast(matches, tf.keras.backend.floatx())
