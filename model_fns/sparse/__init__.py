"""Embedding tables, of which a step reads and updates only the rows that it uses.

In reading order:

- `embeddings` makes a table and looks ids up in it.
- `table_gradients` keeps its gradient sparse, and joins those of the replicas.
- `rows` holds that gradient, and applies an update rule to the used rows.
- `lazy` has the update rules.
"""
