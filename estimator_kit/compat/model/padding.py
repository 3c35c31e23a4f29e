"""Tells a built input_fn which model_fn it feeds, so that none counts padding as examples.

Estimator hands an input_fn nothing about the model, and a lambda around one drops even the mode.
"""

import contextvars
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.built import takes_padding
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import MASK_KEY

_INPUT = Patch(
    "estimator.estimator:Estimator._call_input_fn",
    Scope.INPUT,
    "Notes the mode and the model_fn, as only one that knows the mask may get padding",
)
_TPU_INPUT = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator._call_input_fn",
    Scope.INPUT,
    "Does the same for a TPUEstimator that runs without a TPU",
)
_TPU_EVALUATION = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator.evaluate",
    Scope.INPUT,
    "Notes the steps, which decide whether an evaluation on a TPU reaches the padding",
)
_TPU_MODEL = Patch(
    "estimator.tpu.tpu_estimator:_ModelFnWrapper._call_model_fn",
    Scope.INPUT,
    "Refuses such an evaluation if the model_fn never reads the mask",
)


class Consumer(NamedTuple):
    """What an Estimator without a TPU wants the input for."""

    mode: str
    takes_padding: bool


@dataclasses.dataclass
class _Evaluation:
    """One call of TPUEstimator's `evaluate`."""

    steps: int | None
    count_examples: Callable[[], int] | None = None
    """Set if the input is padded after that many."""


consumer: contextvars.ContextVar[Consumer | None] = contextvars.ContextVar("consumer", default=None)
_evaluation: contextvars.ContextVar[_Evaluation | None] = contextvars.ContextVar(
    "evaluation", default=None
)


def watch_estimators() -> None:
    """Applies this module's patches, for the rest of the process's life."""
    _INPUT.wrap(_note_the_consumer)
    _TPU_INPUT.wrap(_note_the_consumer)
    _TPU_EVALUATION.wrap(_note_the_steps)
    _TPU_MODEL.wrap(_refuse_counted_padding)


def note_padding_on_a_tpu(count_examples: Callable[[], int]) -> None:
    """Says that the input that is being built has only padding after its examples."""
    if evaluation := _evaluation.get():
        evaluation.count_examples = count_examples


def _note_the_consumer(
    call: Any, estimator: Any, input_fn: Any, mode: str, *args: Any, **kwargs: Any
) -> Any:
    model_fn = estimator._model_fn
    if isinstance(estimator, tf.compat.v1.estimator.tpu.TPUEstimator):  # It wraps the user's.
        model_fn = inspect.getclosurevars(model_fn).nonlocals.get("model_fn")
    token = consumer.set(Consumer(mode, takes_padding(model_fn)))
    try:
        return call(estimator, input_fn, mode, *args, **kwargs)
    finally:
        consumer.reset(token)


def _note_the_steps(
    evaluate: Any, estimator: Any, input_fn: Any, steps: Any = None, *args: Any, **kwargs: Any
) -> Any:
    token = _evaluation.set(_Evaluation(steps))
    try:
        return evaluate(estimator, input_fn, steps, *args, **kwargs)
    finally:
        _evaluation.reset(token)


def _refuse_counted_padding(
    call: Any, wrapper: Any, features: Any, *args: Any, **kwargs: Any
) -> Any:
    evaluation = _evaluation.get()
    mask = features.get(MASK_KEY) if isinstance(features, Mapping) else None
    if mask is None or not evaluation or not evaluation.count_examples:
        return call(wrapper, features, *args, **kwargs)
    readers = len(mask.consumers())
    spec = call(wrapper, features, *args, **kwargs)
    sent_to_the_host = tf.nest.flatten(
        [getattr(spec, x, None) for x in ("eval_metrics", "host_call")]
    )
    if len(mask.consumers()) > readers or any(each is mask for each in sent_to_the_host):
        return spec
    examples, size = evaluation.count_examples(), wrapper._ctx.global_batch_size
    if (evaluation.steps or 0) * size > examples:
        raise UsageError(
            f"On a TPU, padding follows the {examples:,} examples, and your model_fn would count "
            f"it: it never reads features[{MASK_KEY!r}]. Weight the loss and the metrics by that "
            f"mask, or evaluate no more than the {examples // size:,} whole batches of {size:,}."
        )
    return spec
