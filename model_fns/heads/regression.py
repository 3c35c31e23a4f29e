"""The head that predicts real numbers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from model_fns.heads import base
from model_fns.heads.base import Head, Tensors, ratio

_BOUNDED = ("Abs", "Exp", "Relu", "Relu6", "Sigmoid", "Softmax", "Softplus", "Square", "Tanh")


@dataclasses.dataclass(frozen=True)
class Regression(Head):
    """Mean squared error on `num_values` numbers per example.

    Args:
        mean: the labels' mean, or that of each of their numbers.
        deviation: their standard deviation. With these two, the network learns standardized
            labels, and predictions, metrics and the reported loss stay in the labels' units.
    """

    num_values: int = 1
    _: dataclasses.KW_ONLY
    mean: float | Sequence[float] | None = None
    deviation: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        base.check_count("num_values", self.num_values, 1)
        fits = {self._means.size, self._deviations.size} <= {1, self.num_values}
        if (
            not fits
            or not np.isfinite([*self._means, *self._deviations]).all()
            or not self._deviations.min() > 0
        ):
            raise UsageError(
                f"Regression needs a mean and a deviation above 0, or {self.num_values} of each, "
                f"not {self.mean} and {self.deviation}."
            )

    @property
    @override
    def num_outputs(self) -> int:
        return self.num_values

    @property
    def is_scaled(self) -> bool:
        """Whether it was given a mean or a deviation."""
        return self.mean is not None or self.deviation is not None

    @property
    def loss_unit(self) -> float:
        """What turns a loss of standardized labels into one in the labels' units."""
        return float(np.mean(np.square(self._deviations, dtype=np.float64)))

    def in_label_units(self, outputs: tf.Tensor, name: str) -> tf.Tensor:
        """Scales the network's outputs, by a new variable of this name that checkpoints keep.

        A network that ends in a ReLU, a sigmoid or the like states the labels' range by that, so
        its outputs stay as they are.
        """
        values = self._values(outputs)
        if not self.is_scaled or base.final_activation(values, _BOUNDED):
            return values
        rows = [np.resize(each, self.num_values) for each in (self._means, self._deviations)]
        start = tf.compat.v1.constant_initializer(np.array(rows))
        scale = tf.compat.v1.get_variable(
            name, [2, self.num_values], tf.float32, start, trainable=False, use_resource=True
        )
        mean, deviation = tf.unstack(scale)
        return values * deviation + mean

    @override
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        return {"predictions": self._values(outputs)}

    @override
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        errors = self._values(outputs) - self._targets(labels)
        return tf.reduce_mean(tf.square(errors / self._deviations if self.is_scaled else errors), 1)

    @override
    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        values, targets = self._values(outputs), self._targets(labels)
        # Near their mean, the labels' squares keep the digits that their variance needs.
        offsets = (targets - self._means) / self._deviations
        errors = (values - targets) / self._deviations
        terms = {
            "squared": tf.square(errors),
            "absolute": tf.abs(errors),
            "errors": errors,
            "offsets": offsets,
            "squared_offsets": tf.square(offsets),
        }
        sums = {name: base.weighted_sum(each, weights) for name, each in terms.items()}
        return sums | {"weight": tf.reduce_sum(weights)}

    @override
    def metrics(self, totals: Tensors) -> Tensors:
        def mean(name: str, power: int = 1) -> tf.Tensor:
            return ratio(totals[name], totals["weight"]) * self._deviations.astype(float) ** power

        variances = tf.maximum(mean("squared_offsets", 2) - tf.square(mean("offsets")), 0)
        label_mean = tf.reduce_mean(mean("offsets") + self._means.astype(float))
        return {
            "mean_absolute_error": tf.reduce_mean(mean("absolute")),
            "root_mean_squared_error": tf.sqrt(tf.reduce_mean(mean("squared", 2))),
            "root_mean_squared_error_baseline": tf.sqrt(tf.reduce_mean(variances)),
            "label/mean": label_mean,
            "prediction/mean": label_mean + tf.reduce_mean(mean("errors")),
        }

    @property
    def _means(self) -> npt.NDArray[np.float32]:
        return np.ravel(0 if self.mean is None else self.mean).astype(np.float32)

    @property
    def _deviations(self) -> npt.NDArray[np.float32]:
        return np.ravel(1 if self.deviation is None else self.deviation).astype(np.float32)

    def _values(self, outputs: tf.Tensor) -> tf.Tensor:
        described = f"values of shape [batch, {self.num_values}]"
        return base.checked_outputs(outputs, [None, self.num_values], described)

    def _targets(self, labels: tf.Tensor) -> tf.Tensor:
        is_numbers = isinstance(labels, tf.Tensor) and labels.dtype != tf.string
        if not is_numbers or labels.shape[1:].num_elements() not in (self.num_values, None):
            raise base.wrong_labels(self, f"{self.num_values} number(s) per example", labels)
        return tf.cast(tf.reshape(labels, [-1, self.num_values]), tf.float32)
