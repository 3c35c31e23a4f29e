"""One module for each kind of name. Its globals are what its calls may use.

A family has two functions, which run on the old release alone:

- `names()` lists its public names there, such as `tf.abs`.
- `calls(name, accepts)` yields a name's calls, the plainest first. Those that raise are dropped.
  `accepts(call)` tells beforehand whether one does not.

It may also set:

- `ONE_IN`: `make test` replays one in so many of the calls that never differed (default: 50).
- `SLACK`: multiplies the tolerances (default: 1).
- `ALLOWS_MORE`: whether an answer may have gained entries (default: False).
- `COMPARES_NAMES`: whether tensors' names in the graph are compared (default: True).
- `TIMEOUT_SECONDS`: when a call counts as hung (default: 30).
"""

import importlib


def load(name):
    return importlib.import_module(f"{__name__}.{name}")
