"""The heads that answer yes or no, to one question or to several."""

import dataclasses

import tensorflow as tf
from typing_extensions import override

from model_fns import guards, shapes
from model_fns.heads import auc, base, classes
from model_fns.heads.base import Head, Tensors, ratio


@dataclasses.dataclass(frozen=True)
class MultiLabel(Head):
    """Sigmoid cross-entropy on `num_labels` labels of 0 or 1, averaged over them.

    Precision, recall, F1, the areas and the means pool all labels. `accuracy` counts an example
    only if all of its labels are right.

    Args:
        class_weights: a factor for the loss of the answer 0, and one for that of 1.
    """

    num_labels: int
    _: dataclasses.KW_ONLY
    label_smoothing: float = 0.0
    class_weights: classes.ClassWeights | None = None

    def __post_init__(self) -> None:
        base.check_count("num_labels", self.num_labels, 1)
        classes.check_smoothing(self.label_smoothing)
        classes.weight_list(self.class_weights, 2)

    @property
    @override
    def num_outputs(self) -> int:
        return self.num_labels

    @override
    def check_label(self, label: int, place: str) -> None:
        base.check_class(label, place, 2)

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        logits = self._logits(outputs)
        return {
            "logits": logits,
            "probabilities": tf.sigmoid(logits),
            "class_ids": tf.cast(logits > 0, tf.int32),
        }

    @override
    def weights(self, labels: tf.Tensor) -> tf.Tensor:
        targets = self._targets(labels)
        problem = f"{type(self).__name__} needs labels from 0 to 1. Change them, or the head."
        return guards.ones_where(tf.reduce_all((targets >= 0) & (targets <= 1), axis=1), problem)

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        targets = self._targets(labels) * (1 - self.label_smoothing) + self.label_smoothing / 2
        losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, self._logits(outputs))
        if factors := classes.weight_list(self.class_weights, 2):
            losses *= factors[0] + (factors[1] - factors[0]) * self._targets(labels)
        return tf.reduce_mean(losses, axis=1)

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        logits, actual = self._logits(outputs), self._targets(labels) > 0.5
        predicted = logits > 0
        counts = {
            "hits": predicted & actual,
            "predicted": predicted,
            "actual": actual,
            "labels": self._targets(labels),
            "probabilities": tf.sigmoid(logits),
        }
        # With too many labels to list, they share one histogram.
        histogram_count = self.num_labels if self.num_labels <= classes.MOST_LISTED_CLASSES else 1
        return {
            **{name: tf.reduce_sum(base.weighted_sum(x, weights)) for name, x in counts.items()},
            "correct": base.weighted_sum(tf.reduce_all(tf.equal(predicted, actual), 1), weights),
            "weight": tf.reduce_sum(weights),
            "histograms": auc.histograms(logits, actual, weights, histogram_count),
        }

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        hits, histograms = totals["hits"], totals["histograms"]
        pooled, answers = tf.reduce_sum(histograms, axis=0), totals["weight"] * self.num_labels
        metrics = {
            "accuracy": ratio(totals["correct"], totals["weight"]),
            "precision": ratio(hits, totals["predicted"]),
            "recall": ratio(hits, totals["actual"]),
            "f1": ratio(2 * hits, totals["predicted"] + totals["actual"]),
            "auc": auc.area(pooled),
            "auc_precision_recall": auc.average_precision(pooled),
            "label/mean": ratio(totals["labels"], answers),
            "prediction/mean": ratio(totals["probabilities"], answers),
        }
        if self.num_labels == 1:
            metrics["accuracy_baseline"] = classes.largest_share(tf.reduce_sum(pooled, axis=1))
        if histograms.shape[0] > 1:
            areas = auc.area(histograms)
            is_defined = ~tf.math.is_nan(areas)
            metrics["auc_macro"] = tf.reduce_mean(tf.boolean_mask(areas, is_defined))
            metrics |= classes.per_class_metrics("auc", areas, per_class=True)
        return metrics

    def _logits(self, outputs: tf.Tensor) -> tf.Tensor:
        described = f"logits of shape [batch, {self.num_labels}]"
        return base.checked_logits(outputs, [None, self.num_labels], described, "Sigmoid")

    def _targets(self, labels: tf.Tensor) -> tf.Tensor:
        allowed = [[1], []] if self.num_labels == 1 else [[self.num_labels]]
        if not shapes.may_have(labels, *allowed) or labels.dtype == tf.string:
            raise base.wrong_labels(self, f"{self.num_labels} of 0 or 1 per example", labels)
        return tf.cast(tf.reshape(labels, [-1, self.num_labels]), tf.float32)


@dataclasses.dataclass(frozen=True)
class Binary(MultiLabel):
    """One label of 0 or 1, from one logit."""

    num_labels: int = dataclasses.field(default=1, init=False, repr=False)

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        return {name: rows[:, 0] for name, rows in super().predictions(outputs).items()}
