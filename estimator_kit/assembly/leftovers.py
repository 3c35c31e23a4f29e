"""Unsets the options that a config file has for a replaced part, and that the new one lacks."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from estimator_kit.assembly import labels, references
from estimator_kit.config.options import GROUPS, OPTIONS, Options, model
from estimator_kit.console import say
from estimator_kit.contract import parts
from estimator_kit.contract.wording import flag

_PARTS: dict[str, tuple[type, Mapping[str, Any]]] = {
    "model": (model.NetworkOptions, parts.NETWORKS),
    "head": (model.HeadOptions, parts.HEADS),
    "optimizer": (model.OptimizerOptions, parts.OPTIMIZERS),
    "schedule": (model.ScheduleOptions, parts.SCHEDULES),
}


def unset(options: Options) -> Options:
    """Returns the options, with those of `carried_over` that no part takes back at their defaults.

    The network and the head must be chosen already.
    """
    if not options.carried_over or options.model_fn:
        return options
    unused: dict[str, Any] = {}
    for part, (group, built_in) in _PARTS.items():
        choice = getattr(options, part)
        for name in GROUPS[group]:
            value = getattr(options, name)
            is_set = name in options.carried_over and value != OPTIONS[name].default
            if is_set and not _is_taken(name, part, choice, built_in):
                unused[name] = OPTIONS[name].default
                say(
                    f"Leaving out the config's {flag(name)}={value}, which means nothing for "
                    f"{flag(part)}={choice}."
                )
    return dataclasses.replace(options, **unused, carried_over=frozenset())


def _is_taken(name: str, part: str, choice: str, built_in: Mapping[str, Any]) -> bool:
    """Returns whether the option has a meaning for this choice of a part."""
    if name == "stage_devices":
        return choice not in built_in or built_in[choice].has_stages
    # An option such as `decay_epochs` reaches the part under the keyword of its other form.
    argument = OPTIONS[OPTIONS[name].instead_of or name].argument
    if not argument:
        return True
    heads = [each.head for each in labels.by_label(choice).values()] if part == "head" else []
    for each in heads or [choice]:
        if each in built_in:
            make = pkgutil.resolve_name(built_in[each].reference)
        else:
            make = references.resolve(each, flag(part), must_call=False)
        if callable(make) and {name, argument} & inspect.signature(make).parameters.keys():
            return True
    return False
