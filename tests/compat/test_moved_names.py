import json
import math
import os

import pytest

from estimator_kit.compat import import_hooks, moved_names

TABLE = {
    "no_such_module": "*",
    "cmath": "*",
    "math": "sqrt root=isqrt math=. *",
    "os": "joined=path.join",
    "json": "*",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sqrt", math.sqrt),  # cmath has one too, but only under its star.
        ("root", math.isqrt),
        ("math", math),
        ("joined", os.path.join),
        ("gcd", math.gcd),
        ("dumps", json.dumps),
        ("getcwd", import_hooks.MISSING),
    ],
)
def test_each_form_of_an_entry(name, expected):
    assert moved_names.find(TABLE, name) is expected
