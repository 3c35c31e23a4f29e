"""Builds the model_fn and the input_fns that the options name.

`model_fns` and `input_fns` are imported by name and only when needed, because a legacy project
may have modules of its own with those names.
"""

import dataclasses
import inspect
import logging
from typing import Any, NamedTuple

from estimator_kit.config.options import ALTERNATIVES, Options, flag
from estimator_kit.contract import InputFn, ModelFn, UsageError, name_of, split_mask
from estimator_kit.training import lookup
from estimator_kit.training.estimator import is_built_by_kit

_logger = logging.getLogger(__name__)

_DEFAULT_NETWORK = "template_cnn"
_DEFAULT_CLASSES = 10


class Job(NamedTuple):
    model_fn: ModelFn
    train_input_fn: InputFn
    eval_input_fn: InputFn | None
    options: Options


def assemble(options: Options) -> Job:
    """The job's options have the defaults filled in that depend on the data."""
    for pair in ALTERNATIVES:
        if all(getattr(options, name) for name in pair):
            raise UsageError(f"Give {flag(pair[0])} or {flag(pair[1])}, not both.")
    train_source, eval_source = _open_sources(options)
    options = dataclasses.replace(
        options,
        model=None if options.model_fn else options.model or _DEFAULT_NETWORK,
        num_classes=_num_classes(options, train_source),
    )
    model_fn = _model_fn(options)
    masked = is_built_by_kit(model_fn)
    if not options.model_fn:
        _check_shapes(train_source, eval_source)

    if options.input_fn:
        train_fn = lookup.users(options.input_fn, "--input-fn")
    else:
        train_fn = _input_fn(train_source, options, masked, training=True)
    eval_fn = None
    if options.eval_input_fn:
        eval_fn = lookup.users(options.eval_input_fn, "--eval-input-fn")
    elif eval_source:
        eval_fn = _input_fn(eval_source, options, masked, training=False)
    elif options.input_fn and _depends_on_mode(train_fn):
        eval_fn = train_fn
    return Job(model_fn, train_fn, eval_fn, options)


def _depends_on_mode(input_fn: InputFn) -> bool:
    takes_mode = "mode" in inspect.signature(input_fn).parameters
    return takes_mode and not getattr(input_fn, "repeats", False)


def _open_sources(options: Options) -> tuple[Any, Any]:
    if options.train_data or options.input_fn:
        return (_open(options.train_data), _open(options.eval_data))
    if options.eval_data or options.eval_input_fn:
        raise UsageError("There is data to evaluate on, but none to train on. Give --train-data.")
    generate = lookup.ours("input_fns.sources.generated").generated_images
    classes = options.num_classes or _DEFAULT_CLASSES
    return generate(classes, training=True), generate(classes, training=False)


def _open(path: str | None) -> Any:
    return lookup.ours("input_fns").open_source(path) if path else None


def _num_classes(options: Options, train_source: Any) -> int:
    if options.train_data and not options.num_classes:
        return max(2, int(train_source.labels.max()) + 1)
    return options.num_classes or _DEFAULT_CLASSES


def _check_shapes(train_source: Any, eval_source: Any) -> None:
    if train_source and eval_source and train_source.shapes != eval_source.shapes:
        raise UsageError(
            f"The examples in {train_source.name} have shape {train_source.shapes[0]}, but those "
            f"in {eval_source.name} have {eval_source.shapes[0]}. Give data of one kind."
        )


def _model_fn(options: Options) -> ModelFn:
    if options.model_fn:
        return lookup.users(options.model_fn, "--model-fn")
    assert options.model
    model_fns = lookup.ours("model_fns")
    if ":" in options.model:
        network = lookup.users(options.model, "--model")
    else:
        network = lookup.built_in(model_fns.networks, options.model, "--model")
    optimizer = lookup.built_in(model_fns.optimizers, options.optimizer, "--optimizer")
    head = model_fns.Classification(options.num_classes)
    return model_fns.model_fn_builder(network, head, optimizer(options.learning_rate))


def _input_fn(source: Any, options: Options, masked: bool, training: bool) -> InputFn:
    input_fn = lookup.ours("input_fns").input_fn_builder(source, training=training)
    if masked:
        return input_fn
    examples = source.num_examples if training else _in_whole_batches(source, options)
    return _Unmasked(input_fn, examples)


def _in_whole_batches(source: Any, options: Options) -> int:
    batch_size = options.eval_batch_size or options.train_batch_size
    examples: int = source.num_examples // batch_size * batch_size
    if examples < source.num_examples and options.eval_steps != 0:
        message = (
            f"Your model_fn would count padding, so only {examples:,} of the "
            f"{source.num_examples:,} examples in {source.name} can be evaluated. "
            "Use an --eval-batch-size that divides their number."
        )
        if not examples:
            raise UsageError(message)
        _logger.warning("%s", message)
    return examples


@dataclasses.dataclass(frozen=True)
class _Unmasked:
    """Our input for a user's model_fn, which expects bare features and knows no padding mask."""

    input_fn: InputFn
    num_examples: int

    @property
    def __name__(self) -> str:
        return name_of(self.input_fn)

    def __call__(self, params: Any, mode: str) -> Any:
        dataset = self.input_fn(params, mode)
        return dataset.map(lambda features, labels: (split_mask(features)[0], labels))
