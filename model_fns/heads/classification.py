"""The head that picks one class out of several."""

import dataclasses

import tensorflow as tf
from typing_extensions import override

from model_fns import guards, shapes
from model_fns.heads import auc, base, classes
from model_fns.heads.base import Head, Tensors, ratio

_USUAL_TOP_K = 5


@dataclasses.dataclass(frozen=True)
class Classification(Head):
    """Softmax cross-entropy on labels from 0 to `num_classes - 1`, or on one-hot ones.

    With two classes, the metrics include the areas under the curves, and the means.

    Args:
        class_weights: a list or a dict of factors for each class's loss. They leave the other
            metrics alone.
        top_k: for `top_K_accuracy`. The default is 5, if there are more classes than that.
        per_class: whether to list `precision/N`, `recall/N` and `f1/N`. The default is to do so
            for up to 32 classes.
    """

    num_classes: int
    _: dataclasses.KW_ONLY
    label_smoothing: float = 0.0
    class_weights: classes.ClassWeights | None = None
    top_k: int | None = None
    per_class: bool | None = None

    def __post_init__(self) -> None:
        base.check_count("num_classes", self.num_classes, 2)
        classes.check_smoothing(self.label_smoothing)
        classes.weight_list(self.class_weights, self.num_classes)
        if self.top_k is not None:
            base.check_count("top_k", self.top_k, 1)
        elif self.num_classes > _USUAL_TOP_K:
            object.__setattr__(self, "top_k", _USUAL_TOP_K)

    @property
    @override
    def num_outputs(self) -> int:
        return self.num_classes

    @override
    def check_label(self, label: int, place: str) -> None:
        base.check_class(label, place, self.num_classes)

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        logits = self._logits(outputs)
        return {
            "logits": logits,
            "probabilities": tf.nn.softmax(logits),
            "class_ids": classes.most_likely(logits),
        }

    @override
    def weights(self, labels: tf.Tensor) -> tf.Tensor:
        if not self._is_one_hot(labels):
            return super().weights(labels)
        shares = tf.cast(labels, tf.float32)
        # Padding adds up to 0, and rounded shares to a little over 1.
        is_valid = tf.reduce_all(shares >= 0, axis=1) & (tf.reduce_sum(shares, axis=1) < 1.05)
        return guards.ones_where(
            is_valid,
            "Classification needs a row of labels to be one-hot, or shares that add up to 1. "
            "Change them, or use the multilabel or regression head.",
        )

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        ids = self._ids(labels)
        distribution = tf.cast(labels, tf.float32) if self._is_one_hot(labels) else None
        return classes.cross_entropy(
            self._logits(outputs), ids, self.label_smoothing, self.class_weights, distribution
        )

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        ids, outputs = self._ids(labels), self._logits(outputs)
        sums = dict(classes.counts(outputs, ids, weights))
        if self.top_k:
            sums["in_top"] = base.weighted_sum(self._is_in_top(outputs, ids, self.top_k), weights)
        if self.num_classes == 2:
            odds = outputs[:, 1:] - outputs[:, :1]
            sums["histograms"] = auc.histograms(odds, tf.equal(ids, 1)[:, None], weights, 1)[0]
            sums["probabilities"] = base.weighted_sum(tf.sigmoid(odds[:, 0]), weights)
        return sums

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        hits, predicted, actual = totals["hits"], totals["predicted"], totals["actual"]
        weight = tf.reduce_sum(actual)
        f1 = ratio(2 * hits, predicted + actual)
        metrics = {
            "accuracy": ratio(tf.reduce_sum(hits), weight),
            "accuracy_baseline": classes.largest_share(actual),
            "f1_macro": classes.mean_where(f1, predicted + actual > 0),
        }
        if self.top_k:
            metrics[f"top_{self.top_k}_accuracy"] = ratio(totals["in_top"], weight)
        if self.num_classes == 2:
            metrics |= {
                "auc": auc.area(totals["histograms"]),
                "auc_precision_recall": auc.average_precision(totals["histograms"]),
                "label/mean": ratio(actual[1], weight),
                "prediction/mean": ratio(totals["probabilities"], weight),
            }
        scores = {"precision": ratio(hits, predicted), "recall": ratio(hits, actual), "f1": f1}
        for name, values in scores.items():
            metrics[f"{name}_weighted"] = ratio(tf.reduce_sum(values * actual), weight)
            metrics |= classes.per_class_metrics(name, values, self.per_class)
        return metrics

    def _is_in_top(self, logits: tf.Tensor, ids: tf.Tensor, k: int) -> tf.Tensor:
        """Returns whether fewer than `k` classes rank ahead of each example's label.

        A tie goes to the lower class, as in argmax. `in_top_k` would count every tie as a hit.
        """
        own = tf.gather(logits, ids[:, None], batch_dims=1)
        is_earlier = tf.range(self.num_classes) < ids[:, None]
        ahead = tf.cast(tf.where(is_earlier, logits >= own, logits > own), tf.int32)
        return (tf.reduce_sum(ahead, axis=1) < k) & ~tf.math.is_nan(own[:, 0])

    def _logits(self, outputs: tf.Tensor) -> tf.Tensor:
        described = f"logits of shape [batch, {self.num_classes}]"
        return base.checked_logits(outputs, [None, self.num_classes], described, "Softmax")

    def _is_one_hot(self, labels: tf.Tensor) -> bool:
        return tf.is_tensor(labels) and labels.shape[1:] == [self.num_classes]

    def _ids(self, labels: tf.Tensor) -> tf.Tensor:
        if self._is_one_hot(labels):
            return classes.most_likely(tf.cast(labels, tf.float32))
        if not base.is_whole(labels) or not shapes.may_have(labels, [], [1]):
            needs = f"one whole-number label per example, or {self.num_classes} one-hot ones"
            raise base.wrong_labels(self, needs, labels)
        return tf.cast(tf.reshape(labels, [-1]), tf.int32)
