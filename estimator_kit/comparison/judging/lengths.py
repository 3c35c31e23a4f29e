"""Judges how long a call would run: its step limit, its hooks and the end of its input."""

import math
from collections.abc import Iterator

from estimator_kit.comparison.judging import values
from estimator_kit.comparison.outcome import CallFacts, InputFacts
from estimator_kit.comparison.verdicts import Check, not_compared
from estimator_kit.contract.wording import counted

SUBJECT = "Length"


def length(old: CallFacts, new: CallFacts) -> Check:
    """Returns the verdict on a measured call."""
    faults = [*limits(old, new), *_hooks(old, new)]
    there, here = old["input"], new["input"]
    if (there["has_ended"] or here["has_ended"]) and _batches(there) != _batches(here):
        faults.append(f"the input has {_batches(there)} there, and {_batches(here)} here")
    elif old["name"] == "predict" and there["count"] != here["count"]:
        faults.append(
            f"the script takes {counted(there['count'], 'batch')} there, and {here['count']:,} here"
        )
    if not faults and old["name"] == "train" and not old["has_end"] and old["hooks"]["can_stop"]:
        why = "Only a hook would end it, and none did at the steps that were measured"
        return not_compared(SUBJECT, "length", why)
    ends = list(_ends(old))
    if faults or ends:
        return values.with_faults(SUBJECT, faults, "; ".join(ends))
    why = f"The input has {_batches(there)}, and was not read to its end"
    return not_compared(SUBJECT, "length", why)


def limits(old: CallFacts, new: CallFacts) -> Iterator[str]:
    """Describes another step limit, which a skipped call has too."""
    if old.get("limit") != new.get("limit"):
        there, here = ("none" if x.get("limit") is None else f"{x['limit']:,}" for x in (old, new))
        yield f"the step limit is {there} there, and {here} here"


def _hooks(old: CallFacts, new: CallFacts) -> Iterator[str]:
    if old.get("stopped_at") != new.get("stopped_at"):
        stops = (x.get("stopped_at") for x in (old, new))
        there, here = (f"by step {step:,}" if step else "at no step measured" for step in stops)
        yield f"a hook stops it {there} there, and {here} here"
    old_hooks, new_hooks = old["hooks"]["stopping"], new["hooks"]["stopping"]
    yield from values.on_one_side(old_hooks, new_hooks)
    for hook in old_hooks.keys() & new_hooks.keys():
        for name in sorted(old_hooks[hook].keys() & new_hooks[hook].keys()):
            a, b = old_hooks[hook][name], new_hooks[hook][name]
            if not math.isclose(a, b, rel_tol=1e-6):
                yield f"{name} of {hook.split()[0]} is {a:g} there, and {b:g} here"


def _ends(call: CallFacts) -> Iterator[str]:
    """Describes all that was seen to end a call."""
    facts = call["input"]
    if (limit := call.get("limit")) is not None:
        yield f"a limit of {counted(limit, 'step')}"
    if facts["has_ended"]:
        yield f"an input of {_batches(facts)}"
    elif facts["is_endless"]:
        yield "an endless input"
    elif call["name"] == "predict" and not call["cut_after"]:
        yield f"the script takes {counted(facts['count'], 'batch')}"
    if step := call.get("stopped_at"):
        yield f"a hook that stops it by step {step:,}"


def _batches(facts: InputFacts) -> str:
    return f"{'' if facts['has_ended'] else 'at least '}{counted(facts['count'], 'batch')}"
