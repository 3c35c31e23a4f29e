"""Says in words which parts of a job a comparison has seen."""

import collections
from collections.abc import Iterator

from estimator_kit.comparison.judging.job import Comparison
from estimator_kit.comparison.outcome import CallFacts
from estimator_kit.contract.wording import counted


def describe(comparison: Comparison) -> Iterator[str]:
    """Yields a line for each of the old side's calls, and one for all that were skipped."""
    skipped: collections.Counter[str] = collections.Counter()
    for call in comparison.old["calls"]:
        if call.get("is_skipped"):
            skipped[call["name"]] += 1
        elif call["number"] in comparison.compared:
            yield f"{title(call)}: {_what_was_measured(call, comparison)}"
        else:
            yield f"{title(call)}: nothing"
    if skipped:
        counts = ", ".join(f"{count:,} of {name}" for name, count in skipped.items())
        yield f"Further calls in a loop, {counts}: their order and step limits only"


def title(call: CallFacts) -> str:
    """Returns a name for a call, such as "2. evaluate at task.py:80"."""
    return f"{call['number']}. {call['name']}" + (f" at {call['line']}" if call["line"] else "")


def _what_was_measured(call: CallFacts, comparison: Comparison) -> str:
    if call["name"] == "export":
        signatures = counted(len(call["signatures"]), "signature")
        return f"{signatures} and {counted(len(call['assets']), 'asset')}"
    where = f", on {call['cores']} cores" if call["cores"] else ""
    if call["name"] != "train":
        return f"{counted(call['measured_steps'], 'step')} from its start{where}"
    steps = [step.step for step in comparison.steps if step.call == call["number"]]
    if not steps:
        return "no step"
    early, late = steps[: call["early_steps"]], steps[call["early_steps"] :]
    spans = [f"{early[0]:,} to {early[-1]:,}" if early[0] != early[-1] else f"{early[0]:,}"]
    spans += [f"{step:,}" for step in late]
    end = f"to step {call['end']:,}" if call["has_end"] else "with no known end"
    return f"steps {', '.join(spans)} of a run {end}{where}"
