"""The work behind `check`: tells from a model's graphs alone whether it will run on a TPU.

In reading order:

- `request` parses the command line.
- `workload` describes what is to be checked. `from_flags` makes one from the train command's flags,
  and `from_script` from a script's first call of a TPUEstimator.
- `checker` takes a workload through each type of TPU or GPU that the request names.
- `examination` checks one graph: `building` builds it, and `rules` look for faults in it.
- `memory_fit` asks the type's compiler whether each step fits in memory.
- `report` collects the findings, and prints them as text or JSON.
"""
