"""Reads the cells that are more than one plain number or text.

In reading order:

- `date_cells` reads dates in their many spellings, and `dates` settles for each column of a file
  whether the day or the month comes first. `iso_dates` reads them in an export's graph.
- `vectors` reads lists of numbers.
- `spellings` knows the ways in which programs write a truth value or a whole number.
- `examples` reads the columns in serialized Examples, in an export's graph.
"""
