"""Applies a user's function to each example, in the pipeline and in an export."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit import contract
from estimator_kit.common import infeed
from estimator_kit.contract import INPUTS_KEY, LOSS_KEYS, UsageError, name_of
from input_fns.base.data_source import LABELS, Columns, map_examples


@dataclasses.dataclass(frozen=True)
class Preprocess:
    function: Callable[..., Any]
    training: bool

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UsageError(f"preprocess must be a function, not {self.function!r}.")
        contract.check_signature(self.function, "preprocess", 1 + self.takes_labels, ("training",))

    @property
    def takes_labels(self) -> bool:
        second = list(inspect.signature(self.function).parameters.values())[1:2]
        return any(
            each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
            and each.name != "training"
            and (each.default is each.empty or each.name in ("label", "labels", "y"))
            for each in second
        )

    def __call__(self, example: Columns) -> Columns:
        kept = {name: example[name] for name in (*LOSS_KEYS, LABELS) if name in example}
        features, _ = contract.split_mask({k: v for k, v in example.items() if k != LABELS})
        arguments = (features, example.get(LABELS)) if self.takes_labels else (features,)

        def call(*arguments: Any) -> Any:
            return contract.call_with_accepted(self.function, *arguments, training=self.training)

        # As a tf.function, it gets the AutoGraph that `Dataset.map` would give it.
        result = tf.function(call)(*arguments)
        if self.takes_labels:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise UsageError(
                    f"{name_of(self.function)} takes labels, so it must return (features, labels)."
                )
            result, labels = result
            kept |= {LABELS: labels} if LABELS in example else {}
        named = dict(result) if isinstance(result, Mapping) else {INPUTS_KEY: result}
        if not named or not all(map(tf.is_tensor, (kept | named).values())):
            raise UsageError(
                f"{name_of(self.function)} must return features as a tensor or a dict of tensors, "
                "and any labels as a tensor."
            )
        infeed.check_example_shapes(named, (kept | named).get(LABELS), name_of(self.function))
        return kept | named

    def on_batch(self, features: Columns, label: tf.TensorSpec | None) -> Columns:
        """An export has no labels, so a function that takes them gets zeros."""

        def one(example: Columns) -> Columns:
            zeros = {} if label is None else {LABELS: tf.zeros(label.shape, label.dtype)}
            return {name: x for name, x in self(example | zeros).items() if name != LABELS}

        return map_examples(one, features)
