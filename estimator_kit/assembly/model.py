"""Builds a model_fn from the flags that name its network, head, optimizer and schedule."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from estimator_kit.assembly import references
from estimator_kit.config.options import Options
from estimator_kit.config.rules import require
from estimator_kit.contract import InputFn, ModelFn, UsageError, call_with_accepted, flag
from estimator_kit.job import input_checks

HEADS = {
    "classification": "Classification",
    "binary": "Binary",
    "multilabel": "MultiLabel",
    "regression": "Regression",
    "segmentation": "Segmentation",
    "tokens": "TokenSequence",
}

_OPTIMIZERS = ("adafactor", "adam", "adamw", "momentum", "nadam", "rmsprop", "sgd")
_SCHEDULES = ("constant", "cosine", "exponential", "inverse_sqrt", "piecewise", "polynomial")
_ENDING_SCHEDULES = ("cosine", "polynomial")
_NEVER = 1e18
_NUMBER_LISTS = {"class_weights": float, "boundaries": int, "rates": float}
_ARGUMENT_NAMES = {"rho": "decay", "decay_power": "power"}


def model_fn(options: Options, train_fn: InputFn, head_size: int) -> ModelFn:
    model_fns = references.import_builder("model_fns")
    return model_fns.model_fn_builder(
        _network(model_fns, options),
        _head(model_fns, options, head_size),
        _optimizer(
            model_fns.optimizers, options, _schedule(model_fns.schedules, options, train_fn)
        ),
        precision=options.precision,
        sync_batch_norm=options.sync_batch_norm,
    )


def _network(model_fns: Any, options: Options) -> Any:
    name = str(options.model)
    choices = {each: getattr(model_fns.networks, each) for each in model_fns.networks.__all__}
    network = references.built_in_or_users(name, choices, "--model", must_call=False)
    if options.dropout and options.dropout >= 1:
        raise UsageError(f"--dropout must be below 1, not {options.dropout}.")
    if options.stage_devices and name in choices.keys() - {"enet"}:
        raise UsageError(f"--stage-devices means nothing for --model={name}. Leave it out.")
    settings = _settings(network, f"--model={name}", options, ["dropout"])
    return functools.partial(network, **settings) if settings else network


def _head(model_fns: Any, options: Options, size: int) -> Any:
    name = str(options.head)
    make = references.built_in_or_users(
        name, {x: getattr(model_fns, HEADS[x]) for x in HEADS}, "--head"
    )
    names = ["label_smoothing", "class_weights", "top_k", "ignore_label", "mask_id"]
    settings = _settings(make, f"--head={name}", options, names)
    if name not in HEADS:
        return call_with_accepted(functools.partial(make, **settings), num_classes=size)
    return make(**settings) if name == "binary" else make(size, **settings)


def _schedule(schedules: Any, options: Options, train_fn: InputFn) -> Any:
    name, choices = options.schedule, {each: getattr(schedules, each) for each in _SCHEDULES}
    make = references.built_in_or_users(name, choices, "--schedule")
    names = ["decay_rate", "staircase", "final_learning_rate", "decay_power", "boundaries", "rates"]
    settings = _settings(make, f"--schedule={name}", options, [*names, "decay_steps"])
    takes_steps = "decay_steps" in inspect.signature(make).parameters
    if options.decay_epochs is not None:
        if not takes_steps:
            raise UsageError(f"--decay-epochs means nothing for --schedule={name}. Leave it out.")
        settings["decay_steps"] = input_checks.steps_in(options.decay_epochs, train_fn, options)
    elif name in _ENDING_SCHEDULES and not options.decay_steps:
        steps = input_checks.last_step(train_fn, options)
        # A trial run may end within the warm-up, which should then rise to the full rate.
        settings["decay_steps"] = steps if steps > (options.warmup_steps or 0) else _NEVER
    elif name == "inverse_sqrt" and options.warmup_steps:
        settings.setdefault("decay_steps", options.warmup_steps)
    elif name == "exponential" and options.decay_rate and not options.decay_steps:
        raise UsageError("--schedule=exponential needs --decay-steps or --decay-epochs.")
    schedule = _called(make, f"--schedule={name}", options.learning_rate, settings)

    if name in _ENDING_SCHEDULES and settings["decay_steps"] <= (options.warmup_steps or 0):
        raise UsageError(
            f"--schedule={name} would end within the warm-up, as both count from step 0. "
            "Lengthen the decay, or lower --warmup-steps."
        )
    require(options, "warmup_steps", ["warmup_start"])
    if options.warmup_steps:
        start = options.warmup_start or 0
        schedule = schedules.with_warmup(schedule, steps=options.warmup_steps, start=start)
    require(options, "plateau_patience", ["plateau_factor", "plateau_metric"])
    if options.plateau_patience:
        given = {"factor": options.plateau_factor, "metric": options.plateau_metric}
        given = {name: value for name, value in given.items() if value is not None}
        schedule = schedules.reduce_on_plateau(schedule, patience=options.plateau_patience, **given)
    return schedule


def _optimizer(optimizers: Any, options: Options, schedule: Any) -> Any:
    name, choices = options.optimizer, {each: getattr(optimizers, each) for each in _OPTIMIZERS}
    make = references.built_in_or_users(name, choices, "--optimizer")
    names = ["momentum", "rho", "beta1", "beta2", "epsilon"] + ["weight_decay"] * (name == "adamw")
    settings = _settings(make, f"--optimizer={name}", options, names)
    if inspect.isclass(make):
        optimizer = optimizers.from_keras(functools.partial(make, **settings), schedule)
    else:
        optimizer = _called(make, f"--optimizer={name}", schedule, settings)
    wrappers = {
        optimizers.with_weight_decay: None if name == "adamw" else options.weight_decay,
        optimizers.with_clipping: options.clip_norm,
        optimizers.with_moving_average: options.moving_average_decay,
        optimizers.with_frozen: options.freeze and options.freeze.split(","),
        optimizers.with_microbatches: options.microbatches,
    }
    for wrap, value in wrappers.items():
        optimizer = optimizer if value is None else wrap(optimizer, value)
    return optimizer


def _settings(part: Any, chosen: str, options: Options, names: list[str]) -> dict[str, Any]:
    """Returns the given options among `names` as the part's arguments. It must take them all."""
    taken = inspect.signature(part).parameters if callable(part) else ()
    settings = {}
    for name in names:
        if (value := getattr(options, name)) is None or value is False:
            continue
        argument = name if name in taken else _ARGUMENT_NAMES.get(name)
        if argument is None or argument not in taken:
            raise UsageError(f"{flag(name)} means nothing for {chosen}. Leave it out.")
        settings[argument] = _numbers(name, value) if name in _NUMBER_LISTS else value
    return settings


def _called(make: Callable[..., Any], chosen: str, rate: Any, settings: Mapping[str, Any]) -> Any:
    needed = [
        flag(each.name) + " or --decay-epochs" * (each.name == "decay_steps")
        for each in list(inspect.signature(make).parameters.values())[1:]
        if each.default is each.empty
        and each.kind == each.KEYWORD_ONLY
        and each.name not in settings
    ]
    if needed:
        raise UsageError(f"{chosen} needs {', and '.join(needed)}.")
    return make(rate, **settings)


def _numbers(name: str, text: str) -> list[Any]:
    try:
        return [_NUMBER_LISTS[name](float(each)) for each in text.split(",")]
    except (ValueError, OverflowError):
        raise UsageError(f"{flag(name)} takes numbers with commas between, not {text!r}.") from None
