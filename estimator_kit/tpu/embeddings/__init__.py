"""Builds TPU embeddings from ordinary ops on the host's own tables.

In reading order:

- `rewrite` replaces the embedding ops of a graph.
- `tables` reads and writes a table's rows.
- `lookups` turns ids into activations, and their gradients into those of the rows.
- `optimizers` updates the rows.
"""
