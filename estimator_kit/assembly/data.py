"""Builds input_fns from the data flags."""

import dataclasses
import logging
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from estimator_kit.assembly import references
from estimator_kit.common import parts
from estimator_kit.config.options import GROUPS, Options
from estimator_kit.config.options.data import SourceOptions
from estimator_kit.contract import (
    INPUTS_KEY,
    MASK_KEY,
    KitInput,
    Serving,
    UsageError,
    flag,
    name_of,
)
from estimator_kit.job import input_checks, model_dir

_logger = logging.getLogger(__name__)

DEFAULT_CLASSES = 10

_FUNCTION = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*")


class Sources(NamedTuple):
    train: Any
    eval: Any


def open_sources(options: Options) -> Sources:
    if not options.train_data and not options.eval_data:
        _refuse_unused(options)
    stored = model_dir.fitted_state_file(options.model_dir)
    if (
        options.mode == "eval"
        and options.eval_data
        and stored
        and not _needs_training_data(options)
    ):
        return Sources(None, _open(options.eval_data, "eval", options, stored))
    if options.train_data or options.input_fn:
        train = _open(options.train_data, "train", options, stored)
        eval_data = None if options.mode in ("train", "export") else options.eval_data
        return Sources(train, _open(eval_data, "eval", options, like=train))
    if options.eval_data or options.eval_input_fn:
        raise UsageError("There is data to evaluate on, but none to train on. Give --train-data.")
    generate = references.import_builder("input_fns.sources.generated").generated_images
    classes = options.num_classes or DEFAULT_CLASSES
    return Sources(*(generate(classes, training, options.limit) for training in (True, False)))


def path_or_function(spec: str, given_as: str) -> Any:
    """Returns the function that `module:attr` names, and a path as it is."""
    is_function = _FUNCTION.fullmatch(spec) and not os.path.exists(spec)
    return references.resolve(spec, given_as) if is_function else spec


def input_fn(source: Any, options: Options, training: bool) -> KitInput:
    return references.import_builder("input_fns").input_fn_builder(
        source,
        training=training,
        shuffle_buffer=options.shuffle_buffer,
        preprocess=options.preprocess and references.resolve(options.preprocess, "--preprocess"),
    )


def unmasked(input_fn: KitInput, options: Options) -> KitInput:
    """Adapts our input to a user's model_fn, which knows no padding mask."""
    if input_fn.repeats:
        return _Unmasked(input_fn, None, options)
    batch_size = options.eval_batch_size or options.train_batch_size
    examples = input_fn.num_examples // batch_size * batch_size
    if examples < input_fn.num_examples and options.eval_steps != 0:
        message = (
            f"Your model_fn would count padding, so only {examples:,} of the "
            f"{input_fn.num_examples:,} examples in {name_of(input_fn)} can be evaluated. "
            "Use an --eval-batch-size that divides their number."
        )
        if not examples:
            raise UsageError(message)
        _logger.warning("%s", message)
    return _Unmasked(input_fn, examples, options)


def _needs_training_data(options: Options) -> bool:
    """Whether an evaluation must open it. A run's config.yaml tells all that it taught."""
    is_sized = options.num_classes or (
        options.head in parts.HEADS and parts.HEADS[options.head].size != "classes"
    )
    is_known = options.model_fn or (options.model and options.head and is_sized)
    return bool(options.eval_on_train or options.input_fn or not is_known)


def _refuse_unused(options: Options) -> None:
    for_any_source = ("limit", "preprocess", "shuffle_buffer") if options.input_fn else ()
    for name in (*GROUPS[SourceOptions], *for_any_source):
        if getattr(options, name):
            raise UsageError(f"{flag(name)} is for --train-data and --eval-data. Give one of them.")


def _open(spec: str | None, split: str, options: Options, like: Any) -> Any:
    if not spec:
        return None
    return references.import_builder("input_fns").open_source(
        path_or_function(spec, f"--{split}-data"),
        like=like,
        split=split,
        limit=options.limit,
        **{name: getattr(options, name) for name in GROUPS[SourceOptions]},
    )


@dataclasses.dataclass(frozen=True)
class _Unmasked:
    _input_fn: KitInput
    _examples: int | None
    _options: Options

    def __getattr__(self, name: str) -> Any:
        if name == "_input_fn":  # A copy asks before it has its fields.
            raise AttributeError(name)
        return getattr(self._input_fn, name)

    @property
    def num_examples(self) -> int:
        return self._examples or self._input_fn.num_examples

    def like(self, other: Any) -> "_Unmasked":
        return dataclasses.replace(self, _input_fn=self._input_fn.like(other))

    def __call__(self, params: Any, mode: str | None = None, input_context: Any = None) -> Any:
        def without_mask(features: Any, *labels: Any) -> Any:
            return (_bare(features), *labels) if labels else _bare(features)

        return self._input_fn(params, mode, input_context).map(without_mask)

    def for_evaluation(self) -> KitInput:
        return unmasked(self._input_fn.for_evaluation(), self._options)

    def serving(self) -> Serving:
        serving, (trained, _) = self._input_fn.serving(), input_checks.example_specs(self._input_fn)

        def features(values: Mapping[str, Any]) -> Any:
            served = {name: x for name, x in serving.features(values).items() if name != MASK_KEY}
            return served if isinstance(_bare(trained), Mapping) else served[INPUTS_KEY]

        return serving._replace(features=features)


def _bare(features: Mapping[str, Any]) -> Any:
    """Weights and the labels' mask stay, as the model_fn must see them to honour them."""
    rest = {name: value for name, value in features.items() if name != MASK_KEY}
    return rest[INPUTS_KEY] if list(rest) == [INPUTS_KEY] else rest
