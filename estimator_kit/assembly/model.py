"""Builds a model_fn from the options that name its network, head, optimizer and schedule."""

import dataclasses
import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from estimator_kit.assembly import data, labels, references
from estimator_kit.assembly.defaults import HeadSize
from estimator_kit.config.options import GROUPS, Options
from estimator_kit.config.options.model import (
    BALANCED,
    HeadOptions,
    NetworkOptions,
    OptimizerOptions,
    ScheduleOptions,
)
from estimator_kit.contract import parts
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import InputFn, ModelFn, call_with_accepted
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import LabelCoding
from estimator_kit.contract.metrics import direction_of
from estimator_kit.contract.wording import flag
from estimator_kit.job import input_checks
from estimator_kit.pretrained.model import Pretrained

_NEVER = 1e18


def model_fn(
    options: Options, train_fn: InputFn, head_size: HeadSize, pretrained: Pretrained | None
) -> ModelFn:
    """Builds the network, head, schedule and optimizer, and joins them in a model_fn."""
    options = _with_warmup_steps(options, train_fn)
    model_fns = references.import_builder("model_fns")
    network = _network(options, train_fn)
    if isinstance(head_size, int):
        head = _head(options, head_size, train_fn)
    else:
        head = _heads(options, head_size, train_fn)
    schedule = _with_warmup_and_plateau(model_fns.schedules, _schedule(options, train_fn), options)
    return model_fns.model_fn_builder(
        network,
        head,
        _optimizer(model_fns.optimizers, options, schedule),
        precision=options.precision,
        sync_batch_norm=options.sync_batch_norm,
        head_weights=labels.weights(options),
        pretrained=pretrained,
        feature_columns=data.feature_columns(options),
    )


def _with_warmup_steps(options: Options, train_fn: InputFn) -> Options:
    """Turns `warmup_proportion` into `warmup_steps`."""
    share = options.warmup_proportion
    if share is None:
        return options
    if share >= 1:
        raise UsageError(f"--warmup-proportion must be below 1, not {share}.")
    steps = int(round(share * input_checks.last_step(train_fn, options), 9))
    return dataclasses.replace(options, warmup_steps=steps, warmup_proportion=None)


def _network(options: Options, train_fn: InputFn) -> Any:
    name = str(options.model)
    network = _load(name, parts.NETWORKS, "--model")
    if options.dropout and options.dropout >= 1:
        raise UsageError(f"--dropout must be below 1, not {options.dropout}.")
    if options.stage_devices and name in parts.NETWORKS and not parts.NETWORKS[name].has_stages:
        raise UsageError(f"--stage-devices means nothing for --model={name}. Leave it out.")
    arguments = _arguments(network, f"--model={name}", options, NetworkOptions)
    bound_by_partial = getattr(network, "keywords", {})
    wants_id_counts = "id_counts" in _keywords(network) and "id_counts" not in bound_by_partial
    if wants_id_counts and isinstance(train_fn, BuiltInputFn):
        arguments["id_counts"] = dict(train_fn.id_counts)
    if name in parts.NETWORKS and "per_token" in _keywords(network):
        arguments["per_token"] = options.head == "tokens"
    return functools.partial(network, **arguments) if arguments else network


def _head(options: HeadOptions, size: int, train_fn: InputFn) -> Any:
    name = str(options.head)
    make = _load(name, parts.HEADS, "--head")
    arguments = _arguments(make, f"--head={name}", options, HeadOptions)
    return _make_head(name, make, size, _with_what_was_learned(name, arguments, "", train_fn))


def _heads(
    options: HeadOptions, choices: Mapping[str, labels.Choice], train_fn: InputFn
) -> dict[str, Any]:
    """Makes each label's head, with those of the head's options that it takes."""
    heads, used = {}, set()
    given = {name: x for name, x in GROUPS[HeadOptions].items() if x.argument}
    for label, choice in choices.items():
        make = _load(choice.head, parts.HEADS, "--head")
        unset: Any = {k: None for k, x in given.items() if x.argument not in _keywords(make)}
        arguments = _arguments(make, "--head", dataclasses.replace(options, **unset), HeadOptions)
        arguments = _with_what_was_learned(choice.head, arguments, label, train_fn)
        heads[label] = _make_head(choice.head, make, choice.classes or 1, arguments)
        used |= given.keys() - unset.keys()
    unused = [name for name in given if name not in used and getattr(options, name) is not None]
    if unused:
        raise UsageError(
            f"{flag(unused[0])} means nothing for --head={options.head}. Leave it out."
        )
    return heads


def _with_what_was_learned(
    head: str, arguments: dict[str, Any], label: str, train_fn: InputFn
) -> dict[str, Any]:
    """Adds to a head's arguments its label's scale, balanced weights and tags."""
    is_balanced = arguments.get("class_weights") == [BALANCED]
    if not isinstance(train_fn, BuiltInputFn):
        if is_balanced:
            raise UsageError(
                "--class-weights=balanced counts the labels of --train-data. With --input-fn, "
                "give the numbers, as in --class-weights=1,2.5."
            )
        return arguments
    coding = train_fn.label_codings.get(label, LabelCoding())
    if is_balanced:
        arguments = arguments | {"class_weights": coding.balanced_weights}
    if head == "regression":
        return arguments | {"mean": coding.mean, "deviation": coding.deviation}
    if head == "tokens":
        return arguments | {"tags": train_fn.source.classes}
    return arguments


def _make_head(name: str, make: Any, size: int, arguments: Mapping[str, Any]) -> Any:
    make = functools.partial(make, **arguments)
    if name not in parts.HEADS:
        return call_with_accepted(make, num_classes=size)
    return make() if parts.HEADS[name].size == "fixed" else make(size)


def _schedule(options: Options, train_fn: InputFn) -> Any:
    """Makes the schedule, with its time scale taken from the run where none is given."""
    name, warm_up = options.schedule, options.warmup_steps or 0
    make = _load(name, parts.SCHEDULES, "--schedule")
    choice = f"--schedule={name}"
    arguments = _arguments(make, choice, options, ScheduleOptions)
    ends = name in parts.SCHEDULES and parts.SCHEDULES[name].ends
    if options.decay_epochs is not None:
        if "decay_steps" not in inspect.signature(make).parameters:
            raise UsageError(f"--decay-epochs means nothing for {choice}. Leave it out.")
        arguments["decay_steps"] = input_checks.steps_in(options.decay_epochs, train_fn, options)
    elif ends and not options.decay_steps:
        steps = input_checks.last_step(train_fn, options)
        # A trial run may end within the warm-up, which should then rise to the full rate.
        arguments["decay_steps"] = steps if steps > warm_up else _NEVER
    elif name == "inverse_sqrt" and warm_up:
        arguments.setdefault("decay_steps", warm_up)
    elif name == "exponential" and options.decay_rate and not options.decay_steps:
        raise UsageError(f"{choice} needs --decay-steps or --decay-epochs.")
    schedule = _call(make, choice, options.learning_rate, arguments)
    if ends and arguments["decay_steps"] <= warm_up:
        raise UsageError(
            f"{choice} would end within the warm-up, as both count from step 0. "
            "Lengthen the decay, or lower --warmup-steps."
        )
    return schedule


def _with_warmup_and_plateau(schedules: ModuleType, schedule: Any, options: ScheduleOptions) -> Any:
    """Adds the warm-up and the reductions on a plateau."""
    if options.warmup_steps:
        start = options.warmup_start or 0
        schedule = schedules.with_warmup(schedule, steps=options.warmup_steps, start=start)
    if not options.plateau_patience:
        return schedule
    metric = options.plateau_metric or "loss"
    factor = {} if options.plateau_factor is None else {"factor": options.plateau_factor}
    return schedules.reduce_on_plateau(
        schedule,
        patience=options.plateau_patience,
        metric=metric,
        direction=direction_of(metric, options.plateau_direction, "--plateau-direction"),
        **factor,
    )


def _optimizer(optimizers: ModuleType, options: OptimizerOptions, schedule: Any) -> Any:
    """Makes the optimizer, inside each of the wrappers that the options ask for."""
    name, decay = options.optimizer, options.weight_decay
    make = _load(name, parts.OPTIMIZERS, "--optimizer")
    choice = f"--optimizer={name}"
    arguments = _arguments(make, choice, options, OptimizerOptions)
    decays_itself = name in parts.OPTIMIZERS and "weight_decay" in _keywords(make)
    if decays_itself and decay is not None:
        arguments["weight_decay"] = decay
        decay = None
    if inspect.isclass(make):
        optimizer = optimizers.from_keras(functools.partial(make, **arguments), schedule)
    else:
        optimizer = _call(make, choice, schedule, arguments)
    wrappers = {
        optimizers.with_weight_decay: decay,
        optimizers.with_clipping: options.clip_norm or None,
        optimizers.with_moving_average: options.moving_average_decay,
        optimizers.with_frozen: options.freeze,
        optimizers.with_microbatches: options.microbatches,
    }
    for wrap, value in wrappers.items():
        if value is not None:
            optimizer = wrap(optimizer, value)
    return optimizer


def _load(name: str, built_in: Mapping[str, Any], given_as: str) -> Any:
    """Returns a built-in part, or the user's own `module:attr`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name].reference)
    return references.resolve(name, given_as, must_call=given_as != "--model")


def _keywords(part: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(part).parameters if callable(part) else {}


def _arguments(part: Any, choice: str, options: Any, group: type) -> dict[str, Any]:
    """Returns the part's keyword arguments from a group's options.

    An option that is set, and that the part does not take, is a UsageError.
    """
    arguments = {}
    for name, option in GROUPS[group].items():
        value = getattr(options, name)
        if not option.argument or value is None or value is False:
            continue
        keyword = name if name in _keywords(part) else option.argument
        if keyword not in _keywords(part):
            raise UsageError(f"{flag(name)} means nothing for {choice}. Leave it out.")
        arguments[keyword] = list(value) if option.is_list else value
    return arguments


def _call(make: Callable[..., Any], choice: str, rate: Any, arguments: Mapping[str, Any]) -> Any:
    """Calls a part, or names the flags that it needs and did not get."""
    needed = [
        "--decay-steps or --decay-epochs" if name == "decay_steps" else flag(name)
        for name, each in list(_keywords(make).items())[1:]
        if each.default is each.empty and each.kind == each.KEYWORD_ONLY and name not in arguments
    ]
    if needed:
        raise UsageError(f"{choice} needs {', and '.join(needed)}.")
    return make(rate, **arguments)
