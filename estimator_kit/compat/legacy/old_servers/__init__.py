"""Writes graphs so that TensorFlow 1.15 can load them.

In reading order:

- `writing` patches the functions that write a graph, and warns of what 1.15 lacks.
- `rewriting` goes through a graph's nodes, and judges each by `op_table`, which reads `ops.txt`.
- `old_forms` holds the older ops that compute what a newer one does. `old_parsers` holds those for
  Examples, `old_datasets` those for Datasets, and `old_batch_norm` that of batch norm.
- `splicing` puts such a form in a node's place.
- `origins` finds the line of code that made a node.
"""
