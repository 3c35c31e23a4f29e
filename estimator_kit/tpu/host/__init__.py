"""Runs the host's side of a TPU graph on this machine, for any back end.

In reading order:

- `layout` describes the hosts and cores behind an address.
- `rewrite` makes the host's nodes runnable here, and `feeds` turns their feeds into queues.
- `mirror` holds the rewritten graph.
- `executor` runs it in a local session. Each back end's executor extends that one.
- `divergence` reports replicas whose weights have come to differ.
"""
