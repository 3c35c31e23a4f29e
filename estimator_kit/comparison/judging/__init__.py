"""Compares the old side's measurements with the new side's.

In reading order:

- `job` goes through the script's calls, and says how each side has ended.
- `calls` judges what every call has, and metrics and predictions. `inputs`, `lengths`, `steps` and
  `exports` judge the rest.
- `values` holds arrays to the tolerance, and tensors to their dtypes and shapes.
"""
