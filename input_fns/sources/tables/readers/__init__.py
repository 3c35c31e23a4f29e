"""Reads each kind of table as blocks of Arrow columns.

In reading order:

- `table` has `Table` and `Block`, which every reader offers.
- `multi_file` opens all the files of one table, with one reader.
- `delimited` reads CSV and its kin. `header` finds their delimiter and header, `headerless` does
  without one, and `rows` parses what Arrow cannot.
- `json_lines` reads JSON Lines, and `typed` Parquet, Arrow and pandas tables.
- `sentences` reads CoNLL, and plain text with a sentence on each line.
- `sides` narrows any of them to one side of `--eval-fraction`.
"""
