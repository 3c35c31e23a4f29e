"""Applies a user's function to each example, in the pipeline and in an export."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract import infeed
from estimator_kit.contract.calling import call_with_accepted, check_signature, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, LOSS_KEYS, split_mask
from input_fns.base.data_source import LABELS, Columns, Stage, map_examples


@dataclasses.dataclass(frozen=True)
class Preprocess:
    """A user's `preprocess` function, as a stage of the pipeline."""

    function: Callable[..., Any]
    training: bool

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UsageError(f"preprocess must be a function, not {self.function!r}.")
        positional = 2 if self.takes_labels else 1
        check_signature(self.function, "preprocess", positional, ("training",))

    @property
    def takes_labels(self) -> bool:
        """Whether the function's second parameter is for the labels."""
        parameters = list(inspect.signature(self.function).parameters.values())
        if len(parameters) < 2:
            return False
        second = parameters[1]
        is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        if not is_positional or second.name == "training":
            return False
        return second.default is second.empty or second.name in ("label", "labels", "y")

    def __call__(self, example: Columns) -> Columns:
        """Applies the function to one example. Its weight and masks pass around that."""
        kept = {name: example[name] for name in (*LOSS_KEYS, LABELS) if name in example}
        features, _ = split_mask({k: v for k, v in example.items() if k != LABELS})
        arguments = (features, example.get(LABELS)) if self.takes_labels else (features,)

        def call(*arguments: Any) -> Any:
            return call_with_accepted(self.function, *arguments, training=self.training)

        # As a tf.function, it gets the AutoGraph that `Dataset.map` would give it.
        result = tf.function(call)(*arguments)
        if self.takes_labels:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise UsageError(
                    f"{name_of(self.function)} takes labels, so it must return (features, labels)."
                )
            result, labels = result
            if LABELS in example:
                kept[LABELS] = labels
        named = dict(result) if isinstance(result, Mapping) else {INPUTS_KEY: result}
        if not named or not all(map(tf.is_tensor, (kept | named).values())):
            raise UsageError(
                f"{name_of(self.function)} must return features as a tensor or a dict of tensors, "
                "and any labels as a tensor."
            )
        # Texts that it only passed on are of no use to a model.
        useful = {k: x for k, x in named.items() if x.dtype != tf.string or k not in example}
        named = useful or named
        infeed.check_example_shapes(named, (kept | named).get(LABELS), name_of(self.function))
        return kept | named

    def on_batch(self, features: Columns, label: tf.TensorSpec | None) -> Columns:
        """Applies the function to each example of a batch, in an export.

        An export has no labels, so a function that takes them gets zeros.
        """

        def one(example: Columns) -> Columns:
            zeros = {} if label is None else {LABELS: tf.zeros(label.shape, label.dtype)}
            return {name: x for name, x in self(example | zeros).items() if name != LABELS}

        return map_examples(one, features)


Specs = Mapping[str, tf.TensorSpec]


def needed_texts(stage: Stage | None, others: Specs, texts: Mapping[str, Specs]) -> list[str]:
    """Returns the texts that `stage` cannot be traced without.

    Args:
        others: the columns of an example that it gets in any case.
        texts: the columns that each text would add.
    """

    def failure(names: Iterable[str]) -> Exception | None:
        specs = {**others, **{key: x for name in names for key, x in texts[name].items()}}
        outcomes = (_traced(each, specs) for each in _in_each_mode(stage))
        return next((each for each in outcomes if isinstance(each, Exception)), None)

    if not texts:
        return []
    without = failure([])
    if without is None:
        return []
    needed = list(texts)
    if remaining := failure(needed):
        # With the texts, the pipeline will show the function's own mistake, and not their absence.
        return needed if _last_line(remaining) != _last_line(without) else []
    for name in texts:
        fewer = [each for each in needed if each != name]
        if fewer and not failure(fewer):
            needed = fewer
    return needed


def numbers_text_labels(stage: Stage | None, specs: Callable[[], Specs]) -> bool:
    """Whether `stage` turns text labels into numbers. `specs` has them as numbers already."""
    if not isinstance(stage, Preprocess) or not stage.takes_labels:
        return False
    numbered = specs()
    as_text = {**numbered, LABELS: tf.TensorSpec(numbered[LABELS].shape, tf.string)}
    outcome = _traced(stage, as_text)
    if isinstance(outcome, Exception):
        return False
    return bool(outcome[LABELS].dtype != tf.string)


def _last_line(error: Exception) -> list[str]:
    return str(error).strip().splitlines()[-1:]


def _in_each_mode(stage: Stage | None) -> list[Stage]:
    """Returns the stage as in training, and as outside it.

    Training and the export share one source, and must both find what they need in it.
    """
    if isinstance(stage, Preprocess):
        return [dataclasses.replace(stage, training=training) for training in (True, False)]
    return [stage] if stage else []


def _traced(stage: Stage, specs: Specs) -> Columns | Exception:
    """Traces the stage on an example of these specs, and returns its result or its error."""
    try:
        with tf.Graph().as_default():
            function = tf.function(lambda example: stage(dict(example)), autograph=False)
            traced = function.get_concrete_function(dict(specs))
    except Exception as error:  # A user's function may raise anything.
        return error
    if _casts_text(traced.graph.as_graph_def()):
        return TypeError("Text cannot be cast to a number.")
    return dict(traced.structured_outputs)


def _casts_text(graph: Any) -> bool:
    """Returns whether the graph casts text, which TensorFlow refuses only when it runs."""
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    text = tf.string.as_datatype_enum
    return any(node.op == "Cast" and node.attr["SrcT"].type == text for node in nodes)
