"""Measures one call of `train`, `evaluate` or `predict`.

In reading order:

- `training`, `evaluation` and `prediction` say which steps to take, and what to note of them.
- `probe` is the hook that takes those steps, within the real call on one of the `stand_ins`.
- `inputs` reads the script's input, whose tensors `batches` names.
- `weights` reads and writes the variables.
- `script_hooks` runs the script's own hooks, and `hook_runs` notes what they run themselves.
- `schedule` chooses the late steps of a run, and `updates` sums up what a step has changed.
- `batch_norms` knows of rounding that a nudge does not show.
"""
