"""Chooses one setting, such as a device, in which `make test` runs each case of a test."""

import collections
import hashlib

import pytest

SETTINGS = ("control_flow", "device", "on")


def mark_repeats_as_exhaustive(items):
    """Leaves each case the pairing whose id has the lowest hash, whatever other cases there are.

    A test without cases runs in every setting.
    """
    pairings_by_case = collections.defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and not item.get_closest_marker("large"):
            case = tuple(id(x) for name, x in item.callspec.params.items() if name not in SETTINGS)
            if case:
                pairings_by_case[item.function, case].append(item)
    for pairings in pairings_by_case.values():
        # Without the file's path, so that a test can move.
        pairings.sort(key=lambda item: hashlib.sha256(item.name.encode()).digest())
        for item in pairings[1:]:
            item.add_marker(pytest.mark.large)
            item.add_marker(pytest.mark.exhaustive)
