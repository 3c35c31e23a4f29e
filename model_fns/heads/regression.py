"""The head that predicts real numbers."""

import dataclasses

import tensorflow as tf
from typing_extensions import override

from model_fns.heads import base
from model_fns.heads.base import Head, Tensors, ratio


@dataclasses.dataclass(frozen=True)
class Regression(Head):
    """Mean squared error on `num_values` numbers per example."""

    num_values: int = 1

    def __post_init__(self) -> None:
        base.check_count("num_values", self.num_values, 1)

    @property
    @override
    def num_outputs(self) -> int:
        return self.num_values

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        return {"predictions": self._values(outputs)}

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.square(self._errors(outputs, labels)), axis=1)

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        absolute = tf.reduce_mean(tf.abs(self._errors(outputs, labels)), axis=1)
        return {
            "squared": base.weighted_sum(self.losses(outputs, labels), weights),
            "absolute": base.weighted_sum(absolute, weights),
            "weight": tf.reduce_sum(weights),
        }

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        return {
            "mean_absolute_error": ratio(totals["absolute"], totals["weight"]),
            "root_mean_squared_error": tf.sqrt(ratio(totals["squared"], totals["weight"])),
        }

    def _values(self, outputs: tf.Tensor) -> tf.Tensor:
        described = f"values of shape [batch, {self.num_values}]"
        return base.checked_outputs(outputs, [None, self.num_values], described)

    def _errors(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        if not tf.is_tensor(labels) or labels.shape[1:].num_elements() != self.num_values:
            raise base.wrong_labels(self, f"{self.num_values} number(s) per example", labels)
        targets = tf.cast(tf.reshape(labels, [-1, self.num_values]), tf.float32)
        return self._values(outputs) - targets
