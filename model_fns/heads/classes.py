"""Softmax losses and per-class counts, for any number of positions."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from model_fns import guards
from model_fns.heads.base import Tensors, weighted_sum

MOST_LISTED_CLASSES = 32
"""With more classes, one metric for each would drown the others."""


ClassWeights = Sequence[float] | Mapping[int, float]


def check_smoothing(smoothing: float) -> None:
    """Raises UsageError unless the label smoothing is from 0 to below 1."""
    if not 0 <= smoothing < 1:
        raise UsageError(f"label_smoothing must be from 0 to below 1, not {smoothing}.")


def weight_list(given: ClassWeights | None, classes: int) -> list[float] | None:
    """Checks `class_weights`, and returns a weight for each class, or None without any.

    A class that a mapping leaves out has weight 1, as in Keras.
    """
    if given is None:
        return None
    if not isinstance(given, Mapping):
        weights = [float(weight) for weight in given]
    elif unknown := [key for key in given if key not in range(classes)]:
        raise UsageError(f"class_weights names {unknown[0]!r}. Use classes 0 to {classes - 1}.")
    else:
        weights = [float(given.get(each, 1)) for each in range(classes)]
    if len(weights) != classes or not all(x >= 0 for x in weights) or not any(weights):
        raise UsageError(
            f"class_weights needs {classes} numbers of 0 or more, one a class and not all 0, "
            f"not {weights}."
        )
    return weights


def cross_entropy(
    logits: tf.Tensor,
    ids: tf.Tensor,
    smoothing: float = 0.0,
    class_weights: ClassWeights | None = None,
    distribution: tf.Tensor | None = None,
) -> tf.Tensor:
    """Returns the softmax cross-entropy at each position, smoothed and weighted by class.

    The target is `distribution` if there is one. The class weight always goes by `ids`.
    """
    if distribution is None:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits)
    else:
        losses = tf.nn.softmax_cross_entropy_with_logits(distribution, logits)
    if smoothing:
        uniform = -tf.reduce_mean(tf.nn.log_softmax(logits), axis=-1)
        losses = (1 - smoothing) * losses + smoothing * uniform
    factors = weight_list(class_weights, logits.shape[-1])
    return losses if factors is None else losses * tf.gather(factors, ids)


def most_likely(logits: tf.Tensor) -> tf.Tensor:
    """Returns the int32 class with the highest logit. A tie goes to the lower class."""
    return tf.argmax(logits, axis=-1, output_type=tf.int32)


def counts(logits: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor) -> Tensors:
    """Returns how often each class was predicted, was the label, and was both, by weight.

    That is three numbers a class, where a confusion matrix would grow with the square of the
    classes.
    """
    predicted, actual = (tf.one_hot(x, logits.shape[-1]) for x in (most_likely(logits), ids))
    return {
        "hits": weighted_sum(predicted * actual, weights),
        "predicted": weighted_sum(predicted, weights),
        "actual": weighted_sum(actual, weights),
    }


def per_class_metrics(name: str, values: tf.Tensor, per_class: bool | None) -> dict[str, tf.Tensor]:
    """Returns a metric `name/N` for each class, if `per_class`. None means if there are few."""
    if per_class is None:
        per_class = values.shape[0] <= MOST_LISTED_CLASSES
    if not per_class:
        return {}
    return {f"{name}/{index}": value for index, value in enumerate(tf.unstack(values))}


def mean_where(values: tf.Tensor, is_counted: tf.Tensor) -> tf.Tensor:
    """Returns the mean of the values that are counted, or 0 if none is."""
    counted = tf.cast(is_counted, values.dtype)
    return tf.math.divide_no_nan(tf.reduce_sum(values * counted), tf.reduce_sum(counted))


def mask_ignored(ids: tf.Tensor, ignored: int | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the ids, with 0 in place of the ignored one, and which of them count."""
    counted = tf.ones_like(ids, tf.bool) if ignored is None else tf.not_equal(ids, ignored)
    return tf.where(counted, ids, 0), counted


def largest_share(weights_by_class: tf.Tensor) -> tf.Tensor:
    """Returns the accuracy of always answering with the commonest class."""
    return tf.math.divide_no_nan(tf.reduce_max(weights_by_class), tf.reduce_sum(weights_by_class))


def numbered(labels: tf.Tensor, vocabulary: Sequence[str] | None) -> tf.Tensor:
    """Returns each text label's place in the vocabulary, and fails the step on an unknown one."""
    if not vocabulary:
        raise UsageError("The labels are text. Give model_fn_builder their `label_vocabulary`.")
    pairs = tf.lookup.KeyValueTensorInitializer(list(vocabulary), tf.range(len(vocabulary)))
    ids = tf.lookup.StaticHashTable(pairs, -1).lookup(labels)
    problem = f"A label is not in the label_vocabulary, {listing(vocabulary)}. Add it there."
    return ids * tf.cast(guards.ones_where(ids >= 0, problem), tf.int32)
