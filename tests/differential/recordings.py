"""Reads and writes what an old release answered. Needs no TensorFlow.

A recording holds `calls`, with the outcome of each call of each name, and `pinned`, the calls that
have differed. In that of a release from 2.0 to 2.14, an outcome that 2.15 shares is null.
"""

import gzip
import json
import pathlib
import zlib

from tests.differential import outcomes

FOLDER = pathlib.Path(__file__).resolve().parent / "recorded"
LAST = "2.15"


def every():
    """Returns the release and the family of each recording."""
    paths = sorted(FOLDER.glob("*/*.json.gz"))
    return [(path.parent.name, path.name.partition(".")[0]) for path in paths]


def read(release, family):
    """Returns a recording with all its outcomes, or an empty one."""
    recording = _stored(release, family)
    last = outcomes_of_the_last(release, family)
    for calls in recording["calls"].values():
        for call in [each for each in calls if calls[each] is None]:
            if call in last:
                calls[call] = last[call]
            else:  # The family has dropped it since.
                del calls[call]
    return recording


def write(release, family, recording):
    last = outcomes_of_the_last(release, family)
    calls = {
        name: {call: None if agree(x, last.get(call)) else x for call, x in of_name.items()}
        for name, of_name in sorted(recording["calls"].items())
        if of_name
    }
    pinned = set(recording["pinned"]) & {call for each in calls.values() for call in each}
    text = json.dumps({"calls": calls, "pinned": sorted(pinned)}, separators=(",", ":"))
    path = _path(release, family)
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.GzipFile(path, "wb", mtime=0) as file:
        file.write(text.encode())


def pinned(release, family):
    return _stored(release, family)["pinned"]


def pin(release, family, calls):
    recording = read(release, family)
    recording["pinned"] += calls
    write(release, family, recording)


def sample(release, family, one_in):
    """Returns the pinned calls, and a sample of the others with the first of each name.

    Of a release that is kept as changes from the last, it takes only the pinned calls and a sample
    of those changes.
    """
    recording = _stored(release, family)
    chosen = set(recording["pinned"])
    for calls in recording["calls"].values():
        for index, call in enumerate(calls):
            is_drawn = index == 0 or zlib.crc32(call.encode()) % one_in == 0
            if is_drawn and calls[call] is not None:
                chosen.add(call)
    return chosen


def agree(outcome, other):
    if other is None or outcomes.has_values(outcome) != outcomes.has_values(other):
        return False
    return not outcomes.differences(outcome, other) and not outcomes.differences(other, outcome)


def outcomes_of_the_last(release, family):
    if release in ("1.15", LAST):
        return {}
    by_name = _stored(LAST, family)["calls"]
    return {call: outcome for calls in by_name.values() for call, outcome in calls.items()}


def _stored(release, family):
    path = _path(release, family)
    if not path.exists():
        return {"calls": {}, "pinned": []}
    return json.loads(gzip.decompress(path.read_bytes()))


def _path(release, family):
    return FOLDER / release / f"{family}.json.gz"
