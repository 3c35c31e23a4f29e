"""The head that picks a token, or a tag, for each position of a sequence."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf
from typing_extensions import override

from model_fns.heads import base, classes, spans
from model_fns.heads.base import Head, Tensors, ratio

_MOST_COUNTED = 1024
"""For a larger vocabulary, the baseline is not worth a count of each token in every step."""


@dataclasses.dataclass(frozen=True)
class TokenSequence(Head):
    """Softmax cross-entropy, averaged over the tokens that count.

    A token does not count if it is `mask_id`, is padding, or has a weight of 0. `perplexity` leaves
    out any smoothing, and `sequence_accuracy` wants all of a sequence's tokens right.

    Args:
        class_weights: a list or a dict of factors for each token's loss.
        tags: the name of each token. If they mark spans, as `B-PER`, `I-PER` and `O` do, the
            metrics include `span_precision`, `span_recall` and `span_f1`.
    """

    vocabulary_size: int
    _: dataclasses.KW_ONLY
    mask_id: int | None = None
    label_smoothing: float = 0.0
    class_weights: classes.ClassWeights | None = None
    tags: Sequence[str] | None = None

    def __post_init__(self) -> None:
        base.check_count("vocabulary_size", self.vocabulary_size, 2)
        classes.check_smoothing(self.label_smoothing)
        classes.weight_list(self.class_weights, self.vocabulary_size)

    @property
    @override
    def num_outputs(self) -> int:
        return self.vocabulary_size

    @override
    def check_label(self, label: int, place: str) -> None:
        if label != self.mask_id:
            base.check_class(label, place, self.vocabulary_size)

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        logits = self._logits(outputs, None)
        return {"logits": logits, "class_ids": classes.most_likely(logits)}

    @override
    def weights(self, labels: tf.Tensor) -> tf.Tensor:
        _, is_counted = self._ids(labels)
        return tf.cast(is_counted, tf.float32)

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        ids, _ = self._ids(labels)
        logits = self._logits(outputs, ids.shape[1])
        return classes.cross_entropy(logits, ids, self.label_smoothing, self.class_weights)

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        ids, _ = self._ids(labels)
        outputs = self._logits(outputs, ids.shape[1])
        predicted = classes.most_likely(outputs)
        is_right = tf.equal(predicted, ids)
        is_all_right = tf.reduce_all(is_right | tf.equal(weights, 0), axis=1)
        sequence_weights = tf.reduce_max(weights, axis=1)
        sums = {
            "right": base.weighted_sum(is_right, weights),
            "surprise": base.weighted_sum(classes.cross_entropy(outputs, ids), weights),
            "tokens": tf.reduce_sum(weights),
            "all_right": base.weighted_sum(is_all_right, sequence_weights),
            "sequences": tf.reduce_sum(sequence_weights),
        }
        if self.vocabulary_size <= _MOST_COUNTED:
            sums["actual"] = tf.math.unsorted_segment_sum(weights, ids, self.vocabulary_size)
        if scheme := spans.Scheme.of(self.tags or (), self.vocabulary_size):
            sums |= scheme.sums(predicted, ids, weights)
        return sums

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        metrics = {
            "accuracy": ratio(totals["right"], totals["tokens"]),
            "sequence_accuracy": ratio(totals["all_right"], totals["sequences"]),
            "perplexity": tf.exp(ratio(totals["surprise"], totals["tokens"])),
            **spans.metrics(totals),
        }
        if "actual" in totals:
            metrics["accuracy_baseline"] = classes.largest_share(totals["actual"])
        return metrics

    def _logits(self, outputs: tf.Tensor, length: int | None) -> tf.Tensor:
        shape = f"[batch, {length or 'length'}, {self.vocabulary_size}]"
        described = f"logits of shape {shape}, as transformer_lm does"
        return base.checked_logits(
            outputs, [None, length, self.vocabulary_size], described, "Softmax"
        )

    def _ids(self, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the labels, with 0 for masked ones, and which of them count."""
        if not base.is_whole(labels) or labels.shape.rank != 2:
            raise base.wrong_labels(self, "a sequence of whole numbers", labels)
        return classes.mask_ignored(tf.cast(labels, tf.int32), self.mask_id)
