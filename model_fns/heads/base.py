"""The protocol of a head, and what the built-in ones share."""

import abc
from collections.abc import Collection, Mapping
from typing import Any, Protocol

import tensorflow as tf

from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from model_fns import shapes

Tensors = Mapping[str, tf.Tensor]


class Head(Protocol):
    """Turns a network's outputs into predictions, losses and metrics.

    Subclass it to get the defaults. Outputs arrive as float32.
    """

    @property
    @abc.abstractmethod
    def num_outputs(self) -> int:
        """What the network receives as `num_outputs`."""

    @abc.abstractmethod
    def predictions(self, outputs: tf.Tensor) -> Tensors:
        """Returns what `predict` and an export give, by name, with a row for each example."""

    @abc.abstractmethod
    def losses(self, outputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns one loss per example, or one per position of each example."""

    def weights(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns how much each loss counts, in the losses' shape."""
        return tf.ones([shapes.size(tf.nest.flatten(labels)[0])])

    def sums(self, outputs: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> Tensors:
        """Returns a batch's weighted sums, which are added up over replicas and steps.

        `weights` also hold the example weights and the padding masks.
        """
        return {}

    def metrics(self, totals: Tensors) -> Tensors:
        """Turns the added-up sums, as float64, into metrics."""
        return {}

    def check_label(self, label: int, place: str) -> None:
        """Raises UsageError unless this whole-number label makes sense."""
        return


def check_count(name: str, value: Any, minimum: int) -> None:
    """Raises UsageError unless the argument is a whole number of at least `minimum`."""
    if not hasattr(value, "__index__") or value < minimum:
        raise UsageError(f"{name} must be at least {minimum} and a whole number, not {value!r}.")


def check_class(label: int, place: str, classes: int) -> None:
    """Raises UsageError unless the label, found at `place`, is from 0 to `classes - 1`."""
    if not 0 <= label < classes:
        raise UsageError(
            f"{place} has the label {label}, but {classes} classes run from 0 to {classes - 1}. "
            "Check the labels and the number of classes."
        )


def checked_outputs(outputs: Any, shape: list[Any], described: str) -> tf.Tensor:
    """Returns the outputs, or raises UsageError unless they are a tensor of this shape."""
    if not tf.is_tensor(outputs) or not outputs.shape.is_compatible_with(shape):
        found = f"shape {outputs.shape}" if tf.is_tensor(outputs) else type(outputs).__name__
        raise UsageError(
            f"The network must return {described}, not {found}. Give it a `num_outputs` argument "
            "and end it with that many units, or choose a network that suits the head."
        )
    return outputs


def checked_logits(outputs: Any, shape: list[Any], described: str, activation: str) -> tf.Tensor:
    """Like `checked_outputs`, but returns the input of a final `activation` if it has one.

    Keras networks often end in a Softmax or a Sigmoid. The wrong one of the two is refused.
    """
    outputs = checked_outputs(outputs, shape, described)
    op = final_activation(outputs)
    if op is None:
        return outputs
    if op.type != activation:
        raise UsageError(
            f"The network ends in a {op.type.lower()}, but the head needs logits for a "
            f"{activation.lower()}. Remove that activation, or choose another head."
        )
    logits = tf.cast(op.inputs[0], tf.float32)
    if logits.shape.is_fully_defined() and logits.shape == outputs.shape:
        return logits
    if op.type == "Softmax" and not logits.shape[-1:].is_compatible_with(outputs.shape[-1:]):
        raise UsageError(
            "The network ends in a softmax over something other than the classes. Remove it, as "
            "the head needs logits."
        )
    return tf.ensure_shape(tf.reshape(logits, tf.shape(outputs)), outputs.shape)


def final_activation(
    outputs: tf.Tensor, types: Collection[str] = ("Softmax", "Sigmoid")
) -> tf.Operation | None:
    """Returns the op of one of these types that made the outputs, in whatever shape, if one did."""
    op = getattr(outputs, "op", None)
    while op is not None and op.type in ("Cast", "Identity", "Reshape", "Squeeze", "ExpandDims"):
        op = op.inputs[0].op
    return op if op is not None and op.type in types else None


def wrong_labels(head: object, needs: str, labels: Any) -> UsageError:
    """Returns the error for labels that are not what the head `needs`."""
    if isinstance(labels, Mapping):
        return UsageError(
            f"{type(head).__name__} needs {needs}, but the labels are a dict of {listing(labels)}. "
            "Give a dict with a head for each."
        )
    found = type(labels).__name__
    if tf.is_tensor(labels):
        found = f"{labels.dtype.name} of shape {labels.shape[1:]}"
    return UsageError(
        f"{type(head).__name__} needs {needs}, but an example's labels are {found}. Change them, "
        f"or choose another head: {', '.join(parts.HEADS)}."
    )


def is_whole(labels: Any) -> bool:
    """Returns whether the labels are one tensor of integers or booleans."""
    return tf.is_tensor(labels) and (labels.dtype.is_integer or labels.dtype.is_bool)


def weighted_sum(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Sums over the axes that `weights` has. A value of weight 0 may be NaN."""
    axes = weights.shape.rank
    weights = shapes.with_rank(weights, values.shape.rank)
    products = tf.where(tf.not_equal(weights, 0), tf.cast(values, tf.float32) * weights, 0.0)
    return tf.reduce_sum(products, list(range(axes)))


ratio = tf.math.divide_no_nan
