"""Learns a schema from the settings and the training table.

In reading order:

- `roles` says which columns the settings make labels, ids, lists and so on.
- `survey` reads the table once, and notes what each column holds. `compound` counts its dates
  and lists of numbers.
- `columns` turns those notes into the schema.
- `moments` measures the numeric columns, as the source converts them.
- `hints` warns of columns that are probably not what they are read as.
"""
