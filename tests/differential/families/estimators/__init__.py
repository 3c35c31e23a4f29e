"""Estimator with its heads, hooks and exports, the feature columns, and `tf.tpu` on a CPU.

`calls.txt` lists the calls, which are made of what these modules offer:

- `columns` has features, and passes them through columns.
- `models` trains, evaluates and exports Estimators and heads.
- `sessions` runs hooks, input functions and warm starts.
"""

import re

from tests.differential import names as _names
from tests.differential import tables, variations
from tests.differential.families.estimators.columns import *  # noqa: F403
from tests.differential.families.estimators.models import *  # noqa: F403
from tests.differential.families.estimators.sessions import *  # noqa: F403

ONE_IN = 60
SLACK = 5
TIMEOUT_SECONDS = 120

_LINES = tables.read("estimators/calls.txt")
_OPTIONS = {name: lines[0] for name, lines in tables.read("estimators/options.txt").items()}


def names():
    return [name for name in _names.public() if tables.lines_for(name, _LINES)]


def calls(name, accepts):
    """Yields each line with the name for its `$`, and with each optional argument for its `...`."""
    lines = tables.lines_for(name, _LINES)
    if re.match(r"tf\.compat\.v1\.estimator\.[A-Z]", name):
        lines = [each.replace("...", "") for each in lines[:2]]  # 1.15's calls cover these.
    for line in lines:
        call = line.replace("$", name)
        yield re.sub(r"(, )?\.\.\.", "", call)
        if "..." in call:
            taken = call[call.index(f"{name}(") + len(name) + 1 : call.index("...")]
            for keyword in variations.options(_names.look_up(name), _OPTIONS, taken):
                yield call.replace("...", keyword)
