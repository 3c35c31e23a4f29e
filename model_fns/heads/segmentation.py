"""The head that picks a class for each pixel."""

import dataclasses

import tensorflow as tf
from typing_extensions import override

from model_fns import shapes
from model_fns.heads import base, classes
from model_fns.heads.base import Head, Tensors, ratio


@dataclasses.dataclass(frozen=True)
class Segmentation(Head):
    """Softmax cross-entropy, averaged over the pixels whose label is not `ignore_label`.

    `mean_iou` is over the classes that are labelled or predicted anywhere. The other arguments are
    those of `Classification`.
    """

    num_classes: int
    _: dataclasses.KW_ONLY
    ignore_label: int | None = 255
    label_smoothing: float = 0.0
    class_weights: classes.ClassWeights | None = None
    per_class: bool | None = None

    def __post_init__(self) -> None:
        base.check_count("num_classes", self.num_classes, 2)
        classes.check_smoothing(self.label_smoothing)
        classes.weight_list(self.class_weights, self.num_classes)

    @property
    @override
    def num_outputs(self) -> int:
        return self.num_classes

    @override
    def check_label(self, label: int, place: str) -> None:
        if label != self.ignore_label:
            base.check_class(label, place, self.num_classes)

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        logits = self._logits(outputs, [None, None])
        return {"probabilities": tf.nn.softmax(logits), "class_ids": classes.most_likely(logits)}

    @override
    def weights(self, labels: tf.Tensor) -> tf.Tensor:
        _, is_counted = self._ids(labels)
        return tf.cast(is_counted, tf.float32)

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        ids, _ = self._ids(labels)
        logits = self._logits(outputs, ids.shape[1:].as_list())
        return classes.cross_entropy(logits, ids, self.label_smoothing, self.class_weights)

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        ids, _ = self._ids(labels)
        return classes.counts(outputs, ids, weights)

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        hits = totals["hits"]
        union = totals["predicted"] + totals["actual"] - hits
        return {
            "accuracy": ratio(tf.reduce_sum(hits), tf.reduce_sum(totals["actual"])),
            "accuracy_baseline": classes.largest_share(totals["actual"]),
            "mean_iou": classes.mean_where(ratio(hits, union), union > 0),
            **classes.per_class_metrics("iou", ratio(hits, union), self.per_class),
        }

    def _logits(self, outputs: tf.Tensor, size: list[int] | list[None]) -> tf.Tensor:
        sides = f"{size[0] or 'height'}, {size[1] or 'width'}"
        described = f"logits of shape [batch, {sides}, {self.num_classes}], as enet does"
        return base.checked_logits(outputs, [None, *size, self.num_classes], described, "Softmax")

    def _ids(self, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the labels, with 0 for ignored ones, and which of them count."""
        if not base.is_whole(labels) or labels.shape.rank < 3 or labels.shape[3:] not in ([], [1]):
            raise base.wrong_labels(self, "a whole number for each pixel", labels)
        ids = tf.cast(shapes.with_rank(labels, 3), tf.int32)
        return classes.mask_ignored(ids, self.ignore_label)
