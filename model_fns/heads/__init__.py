"""Heads: what a network's outputs mean."""

from collections.abc import Mapping
from typing import Protocol

import tensorflow as tf


class Head(Protocol):
    @property
    def num_outputs(self) -> int: ...

    def check_label(self, label: int, place: str) -> None:
        """Raises UsageError unless this whole-number label makes sense."""

    def predictions(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]: ...

    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns one loss per example."""

    def sums(
        self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns a batch's weighted sums, which are added up over replicas and steps."""

    def metrics(self, totals: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Turns the added-up sums into metrics."""
