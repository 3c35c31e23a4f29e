"""Optimizes a copy of a graph inside the session, and leaves the user's graph as it is.

In reading order:

- `session` sends a session's runs to a `runtime`, which runs them on the copy.
- `rewriting` lists the rewrites in their order, and applies them.
- `graph_copy` is the copy, through which a rewrite replaces ops.
- `step` tells which ops a step runs, `sizes` how large they are, and `patterns` what they compute.
- `compiling` calls a function through XLA.
- The rewrites are in `inputs`, `updates`, `loops`, `kernels`, `shapes` and `fusion`.
"""
