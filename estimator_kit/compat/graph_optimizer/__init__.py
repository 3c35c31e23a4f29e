"""Optimizes a copy of a graph inside the session, and leaves the user's graph as it is.

In reading order:

- `session` sends a session's runs to the copy.
- `rewriting` lists the rewrites in their order, and applies them.
- `graph_copy` is the copy, through which a rewrite replaces ops.
- `inputs` has the rewrites of tf.data pipelines and of queues.
"""
