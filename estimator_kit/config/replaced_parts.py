"""Finds what a config file has set for a network, head, optimizer or schedule that a flag replaces.

A run's `config.yaml` also lists the defaults that were filled in, which its user never gave. So
such settings must not make the flag an error.
"""

from collections.abc import Callable, Mapping
from typing import Any

from estimator_kit.config import recipes
from estimator_kit.config.options import GROUPS, OPTIONS, model, run
from estimator_kit.contract import parts
from estimator_kit.contract.wording import flag

_Values = Mapping[str, Any]

_GROUP_OF_PART = {
    "model": model.NetworkOptions,
    "head": model.HeadOptions,
    "optimizer": model.OptimizerOptions,
    "schedule": model.ScheduleOptions,
}


def without_leftovers(
    merged: _Values, stored: _Values, given: _Values, say: Callable[[str], object]
) -> dict[str, Any]:
    """Returns the options that a file and the flags make, less those that the flags make void.

    Which arguments a new part takes shows only once it is imported. So the result names those of
    the old part as `carried_over`, and `assembly` decides on them.

    Args:
        merged: the `stored` options of the file, overridden by the `given` ones.
    """
    void = _of_another_network(stored, given) | _of_another_head(stored, given)
    values = {name: x for name, x in merged.items() if name not in void or name in given}
    for name in stored.keys() - given.keys():
        needed = OPTIONS[name].needs.split()
        if any(map(stored.get, needed)) and not any(map(values.get, needed)):
            values.pop(name, None)
    for name in stored:
        if merged.get(name) and name not in values:
            say(f"Leaving out the config's {flag(name)}={stored[name]}, as the flags replace it.")

    carried_over = {
        name
        for part, group in _GROUP_OF_PART.items()
        if values.get(part, OPTIONS[part].default) != stored.get(part, OPTIONS[part].default)
        for name in GROUPS[group]
        if name in stored and name not in given
    }
    return values | {"carried_over": frozenset(carried_over)} if carried_over else values


def _of_another_network(stored: _Values, given: _Values) -> set[str]:
    """Returns the file's network or pretrained model, if a flag names one that rules it out."""
    old, new = stored.get("model"), given.get("model")
    if stored.get("pretrained") and new in parts.NETWORKS and "pretrained" not in given:
        is_another = old in parts.NETWORKS and old != new
        if is_another or not parts.NETWORKS[new].architecture:
            return {"pretrained"} | _filled_in(stored, recipes.defaults_for(stored))
    has_new_weights = given.get("pretrained") not in (None, stored.get("pretrained"))
    if has_new_weights and old in parts.NETWORKS and "model" not in given:
        if not parts.NETWORKS[old].architecture:
            return {"model"} | _filled_in(stored, recipes.defaults_for({**stored, **given}))
        if old != "bert":  # It has one name for all sizes, which also says that data has tokens.
            return {"model"}
    return set()


def _filled_in(stored: _Values, recipe: _Values) -> set[str]:
    """Returns the options that a recipe decides, and that the file has at their defaults."""
    names = set(recipe)
    names |= {other for name in recipe if (other := OPTIONS[name].instead_of)}
    defaults = {name: OPTIONS[name].default for name in names} | recipes.defaults_for(stored)
    filled_in = {name for name in names if name in stored and stored[name] == defaults[name]}
    if stored.get("max_steps") == run.DEFAULT_STEPS:
        filled_in.add("max_steps")
    return filled_in


def _of_another_head(stored: _Values, given: _Values) -> set[str]:
    """Returns `num_classes` if the old head had classes, and the new one may have none."""
    if "head" not in given or given["head"] == stored.get("head"):
        return set()
    if _has_classes(stored.get("head") or "classification") and not _has_classes(given["head"]):
        return {"num_classes"}
    return set()


def _has_classes(head: str | None) -> bool:
    """Returns whether a lone head counts classes, as a user's own does."""
    if head in parts.HEADS:
        return parts.HEADS[head].size == "classes"
    return head is not None and "=" not in head
