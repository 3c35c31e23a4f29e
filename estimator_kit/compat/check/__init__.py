"""The patches and private imports that `check` needs.

In reading order:

- `estimator_capture` stops a script at its first call of a TPUEstimator, and builds that
  Estimator's graphs for any number of cores.
- `source_lines` marks each op with the user's line that made it.
"""
