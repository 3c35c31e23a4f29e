"""Records a family's calls on the stock TensorFlow that runs this. Record 2.15 before older 2.x."""

import argparse
import functools
import logging
import re

import tensorflow as tf

from tests.differential import families, names, outcomes, recordings, variations
from tests.differential.worker import Worker


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family")
    parser.add_argument("names", nargs="*", help="Record only the names that match these patterns.")
    parser.add_argument("--refused", action="store_true", help="Print each call that raises.")
    flags = parser.parse_args()
    logging.disable(logging.CRITICAL)
    release = ".".join(tf.__version__.split(".")[:2])
    family = families.load(flags.family)
    if flags.names:
        recording = recordings.read(release, flags.family)
    else:
        recording = {"calls": {}, "pinned": recordings.pinned(release, flags.family)}

    workers = Worker(family), Worker(family)
    last = recordings.outcomes_of_the_last(release, flags.family)
    for name in family.names():
        if flags.names and not any(re.fullmatch(each, name) for each in flags.names):
            continue
        recording["calls"][name], refusals = _record(family, name, last, *workers)
        if not recording["calls"][name]:
            print(f"No call of {name} is accepted.", *refusals[:1], flush=True)
        elif flags.refused and refusals:
            print(*refusals, sep="\n", flush=True)
    recordings.write(release, flags.family, recording)
    names.write(release)
    print(f"Recorded {sum(map(len, recording['calls'].values()))} calls on {release}.")


def _record(family, name, last, first, second):
    """Returns the outcomes of a name's accepted calls, and the errors of the others.

    The second worker tells which values are random, or read from memory that nothing has written.
    It is spared a call that has been steady on other inputs, or that agrees with `last`.
    """
    outcome_of = functools.lru_cache(None)(first.outcome_of)
    kept, refusals, steady = {}, [], set()
    for call in family.calls(name, lambda call: "error" not in outcome_of(call)):
        outcome = outcome_of(call)
        if "error" in outcome:
            refusals.append(f"{call}: {outcome['error']}")
            continue
        is_known = variations.plain(call) in steady and "'empty'" not in call
        is_known = is_known or recordings.agree(outcome, last.get(call))
        again = outcome if is_known else second.outcome_of(call)
        if "error" not in again:
            kept[call] = outcomes.without_the_random(outcome, again)
            is_steady = kept[call] == outcomes.without_the_random(outcome, outcome)
            # Zeros and the like would hide the draws, so only the plainest call counts.
            if is_steady and not re.search(r"values='(?!unit)|dtype='", call):
                steady.add(variations.plain(call))
    return kept, refusals


if __name__ == "__main__":
    main()
