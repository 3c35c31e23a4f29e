"""Makes recorded calls again, prints the differences, and exits with 1 if there is any."""

import argparse
import re
import sys

from tests.differential import accepted, families, outcomes, recordings
from tests.differential.worker import Worker

_NEEDS_THE_DOWNLOAD = "install-contrib"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    parser.add_argument("families", help="A pattern.")
    parser.add_argument("names", nargs="*", help="Replay only the names that match these patterns.")
    parser.add_argument("--sample", action="store_true", help="Replay what `make test` does.")
    parser.add_argument("--pinned", action="store_true", help="Replay only what has differed.")
    parser.add_argument("--pin", action="store_true", help="Add what differs to those.")
    parser.add_argument(
        "--offline", action="store_true", help=f"Accept a call that asks for {_NEEDS_THE_DOWNLOAD}."
    )
    flags = parser.parse_args()
    replayed = differing = 0
    for release, family in recordings.every():
        if release == flags.release and re.fullmatch(flags.families, family):
            calls = _chosen(family, flags)
            found = list(_differing(family, calls, flags))
            if flags.pin:
                recordings.pin(release, family, _a_few_of_each_name(found, calls))
            replayed, differing = replayed + len(calls), differing + len(found)
    print(f"{differing} of {replayed} calls differ from {flags.release}.")
    sys.exit(1 if differing or not replayed else 0)


def _chosen(family, flags):
    """Returns the name and the old outcome of each call that the flags ask for."""
    calls = {
        call: (name, outcome)
        for name, of_name in recordings.read(flags.release, family)["calls"].items()
        if not flags.names or any(re.fullmatch(each, name) for each in flags.names)
        for call, outcome in of_name.items()
    }
    if flags.pinned:
        wanted = set(recordings.pinned(flags.release, family))
    elif flags.sample:
        one_in = getattr(families.load(family), "ONE_IN", 50)
        wanted = recordings.sample(flags.release, family, one_in)
    else:
        return calls
    return {call: each for call, each in calls.items() if call in wanted}


def _differing(family_name, calls, flags):
    """Prints and yields each call whose outcome is not the old one."""
    family = families.load(family_name)
    worker = Worker(family)
    slack, allows_more = getattr(family, "SLACK", 1), getattr(family, "ALLOWS_MORE", False)
    for call, (_, old) in calls.items():
        new = worker.outcome_of(call)
        if flags.offline and _NEEDS_THE_DOWNLOAD in new.get("error", ""):
            continue
        found = outcomes.differences(old, new, slack, allows_more)
        found = [each for each in found if not accepted.covers(flags.release, call, each)]
        if found:
            print(call, *found[:12], sep="\n    ", flush=True)
            yield call
    worker.close()


def _a_few_of_each_name(differing, calls):
    by_name = {}
    for call in differing:
        by_name.setdefault(calls[call][0], []).append(call)
    return [call for each in by_name.values() for call in each[:: len(each) // 6 + 1]]


if __name__ == "__main__":
    main()
