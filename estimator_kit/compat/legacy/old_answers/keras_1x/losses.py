"""The old answers of Keras's losses and regularizers."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x import replacing
from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, patch, restores
from estimator_kit.compat.legacy.views import View

_MASKS = [
    patch(f"{module}:losses_utils", "Only a model applied its output's mask")
    for module in ("losses", "metrics.base_metric")
]
_COSINE = patch("losses:cosine_proximity", "`compile` knew it by this name", adds=True)
_PENALTIES = patch("regularizers:l1,l2", "They were functions that made an L1L2")


def restore() -> None:
    """Has losses and metrics overlook masks, and brings back three functions."""
    for each in _MASKS:
        with each.applying() as modules:
            for module in modules:
                module.losses_utils = View("losses_utils", module.losses_utils, get_mask=_no_mask)
    with _COSINE.applying() as modules:
        for module in modules:
            module.cosine_proximity = module.cosine_similarity
    with _PENALTIES.applying():
        for module in replacing.modules():
            if module.__name__.endswith("keras.regularizers"):  # The API's, not the source's.
                module.l1, module.l2 = l1, l2  # type: ignore[attr-defined]


def _no_mask(_: Any) -> None:
    return None


def l1(l: float = 0.01, *, l1: float | None = None) -> Any:  # noqa: E741
    """Returns a regularizer of absolute values. Libraries for 2.x call its factor `l1`."""
    return tf.keras.regularizers.L1L2(l1=l if l1 is None else l1)


def l2(l: float = 0.01, *, l2: float | None = None) -> Any:  # noqa: E741
    """Returns a regularizer of squares. Libraries for 2.x call its factor `l2`."""
    return tf.keras.regularizers.L1L2(l2=l if l2 is None else l2)


@restores("regularizers:get", "`l1` and `l2` named an L1L2")
def _get(today: Function, identifier: Any) -> Any:
    if identifier == "l1":
        return l1()
    return l2() if identifier == "l2" else today(identifier)


@restores("regularizers:L1L2.__call__", "Without factors it gave a float32 zero")
def _penalty(today: Function, regularizer: Any, x: Any) -> Any:
    return today(regularizer, x) if regularizer.l1 or regularizer.l2 else tf.constant(0.0)


@restores("utils.losses_utils:apply_valid_mask", "Masked steps counted in the mean of the loss")
def _apply_mask(today: Function, losses: Any, sw: Any, mask: Any, reduction: str) -> Any:
    return today(losses, sw, mask, "sum")


@restores(
    "losses:LossFunctionWrapper.call", "It broadcast a column against a vector, as functions do"
)
def _call(_: Function, loss: Any, y_true: Any, y_pred: Any) -> Any:
    return loss.fn(y_true, y_pred, **loss._fn_kwargs)


@restores("losses:cosine_similarity", "It had the other sign", name="cosine_proximity")
def _cosine(today: Function, y_true: Any, y_pred: Any, axis: int = -1) -> Any:
    return -today(y_true, y_pred, axis)


@restores("losses:huber", "It took no mean over the last axis", name="huber_loss")
def _huber(today: Function, y_true: Any, y_pred: Any, delta: float = 1.0) -> Any:
    return today(tf.expand_dims(y_true, -1), tf.expand_dims(y_pred, -1), delta)


@restores("losses:kl_divergence", "Its name is a key of the history", "kullback_leibler_divergence")
@restores(
    "metrics.regression_metrics:cosine_similarity",
    "Its name is a key of the history",
    "cosine_proximity",
)
@restores("losses:log_cosh", "Its name is a key of the history", "logcosh")
def _renamed(today: Function, *args: Any, **kwargs: Any) -> Any:
    return today(*args, **kwargs)


@restores("losses:categorical_crossentropy", "Smoothing took the second axis for the classes")
def _categorical_crossentropy(
    today: Function,
    y_true: Any,
    y_pred: Any,
    from_logits: bool = False,
    label_smoothing: Any = 0,
    axis: int = -1,
) -> Any:
    if axis == -1 and (tf.is_tensor(label_smoothing) or label_smoothing):
        y_pred = tf.convert_to_tensor(y_pred)
        y_true, share = tf.cast(y_true, y_pred.dtype), tf.cast(label_smoothing, y_pred.dtype)
        y_true = y_true * (1 - share) + share / tf.cast(tf.shape(y_true)[1], y_pred.dtype)
        label_smoothing = 0
    return today(y_true, y_pred, from_logits, label_smoothing, axis)
