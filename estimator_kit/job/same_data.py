"""Refuses a job whose machines hold different data. Each reads its share of its own copy."""

from typing import Any

from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.job.job import Job

Description = dict[str, dict[str, Any]]
"""For "training" and "evaluation", the data's name, digest and number of examples, as JSON."""


def describe_data(job: Job) -> Description:
    """Describes the built-in data that the job reads. A user's own input_fn cannot be seen into."""
    read = {}
    if job.options.trains or (job.evaluates and job.options.eval_on_train):
        read["training"] = job.train_input_fn
    if job.evaluates:
        read["evaluation"] = job.eval_input_fn
    return {
        role: {
            "name": name_of(input_fn),
            "digest": input_fn.content_digest(),
            "examples": input_fn.source.known_examples,
        }
        for role, input_fn in read.items()
        if isinstance(input_fn, BuiltInputFn)
    }


def check_same_data(machines: dict[str, Description]) -> None:
    """Raises UsageError if a machine's data is not the first one's. The keys name the machines."""
    (first_name, first), *others = machines.items()
    for name, other in others:
        for role in first:
            if role in other and _differ(first[role], other[role]):
                raise UsageError(
                    f"The {role} data differs between machines: {first_name} has "
                    f"{first[role]['name']}, and {name} has other content in "
                    f"{other[role]['name']}. Each reads its own share of the whole, so copy the "
                    "same files to all of them, at any path, or have all read the same bucket. "
                    "Give all the same data flags."
                )


def _differ(first: dict[str, Any], other: dict[str, Any]) -> bool:
    """Returns whether two descriptions disagree.

    What one of them does not know, such as the length of a stream, is left out.
    """
    pairs = [(first[key], other[key]) for key in ("digest", "examples")]
    return any(one != another for one, another in pairs if None not in (one, another))
