"""Embedding tables, of which a step reads and updates only the rows that it uses."""
