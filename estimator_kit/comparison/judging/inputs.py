"""Judges what each side starts a call from: its own input, and its own weights."""

from estimator_kit.comparison.judging import values
from estimator_kit.comparison.outcome import Call
from estimator_kit.comparison.verdicts import Check, not_compared
from estimator_kit.compat.compare import distances
from estimator_kit.contract.wording import counted

NAMES = {"train": "Training input", "evaluate": "Evaluation input", "predict": "Prediction input"}
STARTING_WEIGHTS = "Starting weights"


def structure(old: Call, new: Call) -> Check:
    """Judges the tensors of an input, and how often it repeats."""
    there, here = old.facts["input"], new.facts["input"]
    faults = list(values.mismatches(there["tensors"], here["tensors"]))
    stages = [[f"{kind}({count})" for kind, count in x["stages"]] for x in (there, here)]
    if sorted(stages[0]) != sorted(stages[1]):
        old_text, new_text = (", ".join(each) or "none of that" for each in stages)
        faults.append(f"it has {old_text} there, and {new_text} here")
    subject = f"{NAMES[old.facts['name']]}'s structure"
    return values.with_faults(
        subject, faults, f"{len(there['tensors']):,} names, dtypes and shapes"
    )


def batches(old: Call, new: Call, tolerance: float) -> Check:
    """Judges the first batches by each value, and all that were read by their totals."""
    there, here = old.facts["input"], new.facts["input"]
    subject = f"{NAMES[old.facts['name']]}'s values"
    found: dict[str, values.Distance] = {}
    count = 0
    while old.has(group := f"input-{count + 1}") and new.has(group):
        count += 1
        suffix = f" in batch {count}"
        found |= values.measured(old.arrays(group), new.arrays(group), tolerance, suffix=suffix)
    if not count:
        return not_compared(subject, "length", "The input has no batch")
    compared = f"{counted(len(found), 'tensor')} in {counted(count, 'batch')}"
    is_equal_so_far = not any(each.is_too_far for each in found.values())
    if is_equal_so_far and count < there["count"] == here["count"]:
        compared += f", and the totals of {there['count']:,}"
        for name in there["totals"].keys() & here["totals"].keys():
            distance = distances.difference(there["totals"][name], here["totals"][name])
            is_exact = "float" not in there["tensors"][name][0]
            found[f"the total of {name}"] = values.Distance(distance, 0 if is_exact else tolerance)
    return values.judged(subject, found, compared)


def starting_weights(old: Call, new: Call, tolerance: float) -> Check:
    """Judges the weights that each side has by itself, from a checkpoint or from initializers."""
    found = values.measured(old.arrays("weights-1"), new.arrays("weights-1"), tolerance)
    return values.judged(STARTING_WEIGHTS, found, counted(len(found), "variable"))
