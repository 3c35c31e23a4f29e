"""One class out of several."""

import dataclasses
from collections.abc import Mapping

import tensorflow as tf

from estimator_kit.contract import UsageError


@dataclasses.dataclass(frozen=True)
class Classification:
    """Softmax cross-entropy on labels from 0 to `num_classes - 1`.

    Predicts `logits`, `probabilities` and `class_ids`, and measures `accuracy`.
    """

    num_classes: int

    def __post_init__(self) -> None:
        if self.num_classes < 2:
            raise UsageError(f"num_classes must be at least 2, not {self.num_classes}.")

    @property
    def num_outputs(self) -> int:
        return self.num_classes

    def check_label(self, label: int, place: str) -> None:
        if not 0 <= label < self.num_classes:
            raise UsageError(
                f"{place} has the label {label}, but "
                f"{self.num_classes} classes run from 0 to {self.num_classes - 1}. "
                "Check the labels and the number of classes."
            )

    def predictions(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = self._logits(outputs)
        return {
            "logits": logits,
            "probabilities": tf.nn.softmax(logits),
            "class_ids": tf.argmax(logits, axis=1, output_type=tf.int32),
        }

    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(_ids(labels), self._logits(outputs))

    def sums(
        self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        correct = tf.equal(self.predictions(outputs)["class_ids"], _ids(labels))
        return {
            "correct": tf.reduce_sum(weights * tf.cast(correct, tf.float32)),
            "weight": tf.reduce_sum(weights),
        }

    def metrics(self, totals: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return {"accuracy": tf.math.divide_no_nan(totals["correct"], totals["weight"])}

    def _logits(self, outputs: tf.Tensor) -> tf.Tensor:
        if not tf.is_tensor(outputs) or not outputs.shape.is_compatible_with(
            [None, self.num_classes]
        ):
            found = f"shape {outputs.shape}" if tf.is_tensor(outputs) else type(outputs).__name__
            raise UsageError(
                f"The network must return logits of shape [batch, {self.num_classes}], not "
                f"{found}. Give it a `num_outputs` argument, and end it with that many units."
            )
        return tf.cast(outputs, tf.float32)


def _ids(labels: tf.Tensor) -> tf.Tensor:
    if not tf.is_tensor(labels):
        raise UsageError(f"Classification needs one tensor of labels, not {type(labels).__name__}.")
    one_each = labels.shape.rank == 1 or labels.shape[1:] == [1]
    if not one_each or not (labels.dtype.is_integer or labels.dtype.is_bool):
        raise UsageError(
            f"Classification needs one whole-number label per example, not {labels.dtype.name} of "
            f"shape {labels.shape}. Cast the labels, or take the argmax of one-hot ones."
        )
    return tf.cast(tf.reshape(labels, [-1]), tf.int32)
