"""The rules of `check`. Each module looks for one kind of fault in a built graph.

In reading order:

- `ops` lowers the step to XLA, and reports the ops that are refused.
- `leaks` finds summaries and hooks that fetch a tensor from inside the TPU's loop.
- `paths` and `python_ops` find local files and Python code, which a remote TPU cannot reach.
- `coverage` compares an evaluation's steps with the length of its input.
- `dataflow` traces the variables of a training step. With it, `gradients` checks the averaging over
  replicas, and `state` the updates of batch norm and the global step.
"""
