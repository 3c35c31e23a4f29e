"""Judges one call of `train`, `evaluate` or `predict`, but for the steps of training."""

from collections.abc import Iterator

from estimator_kit.comparison.judging import inputs, lengths, values
from estimator_kit.comparison.outcome import Call
from estimator_kit.comparison.verdicts import DIFFERS, Check, not_compared
from estimator_kit.contract.wording import counted, listing


def is_whole(call: Call) -> bool:
    """Returns whether all of a call was measured. It may still have failed as it ended."""
    facts = call.facts
    if facts["name"] == "export":
        return "error" not in facts and "answers" in facts
    return "has_end" in facts or ("input" in facts and "error" not in facts)


def start(old: Call, new: Call, again: Call | None, tolerance: float) -> Iterator[Check]:
    """Yields the verdicts on all that a call starts from. `again` is a second run of `new`."""
    yield values.alike("Variables", old.facts["variables"], new.facts["variables"])
    yield inputs.structure(old, new)
    if again and not is_whole(again):
        again = None
    for judge in (inputs.batches, inputs.starting_weights):
        check = judge(old, new, tolerance)
        if check.verdict == DIFFERS and again and judge(new, again, tolerance).verdict == DIFFERS:
            why = f"Two runs of the new side differ too: {check.detail}"
            check = not_compared(check.subject, "chance", why)
        yield check
    yield lengths.length(old.facts, new.facts)
    if left_out := old.facts["hooks"]["left_out"]:
        yield not_compared("Hooks", "hooks", f"Both sides ran without {listing(left_out)}")
    if (replicas := old.facts["strategy_replicas"]) > 1:
        why = f"Both sides ran on one device, and not on the strategy's {replicas} replicas"
        yield not_compared("Strategy", "strategy", why)


def results(old: Call, new: Call, tolerance: float) -> Iterator[Check]:
    """Yields the verdict on an evaluation's metrics or on the first predictions, if it has any."""
    if old.facts["name"] == "evaluate":
        subject, groups = "Metrics", {"metrics": ""}
    else:
        numbers = range(1, old.facts["measured_steps"] + 1)
        subject, groups = "Predictions", {f"predictions-{x}": f" in batch {x}" for x in numbers}
    found: dict[str, values.Distance] = {}
    for group, suffix in groups.items():
        if not (old.has(group) and new.has(group)):
            break  # The lengths differ.
        there, here = old.arrays(group), new.arrays(group)
        if faults := list(values.on_one_side(there, here)):
            yield values.with_faults(subject, faults, "")
            return
        found |= values.measured(there, here, tolerance, old.facts["noise"], suffix)
    if found:
        yield values.judged(subject, found, counted(len(found), "tensor"))
