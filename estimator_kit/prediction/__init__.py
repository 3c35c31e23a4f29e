"""The predict command: from a data set to one row of predictions per example.

In reading order:

- `batch` is the command. It feeds the batches of `input_fns.streams` to an export, by the route
  that `Predictor` takes too.
- `models` finds that export, or makes a temporary one.
- `as_examples` makes Examples of a table's rows, for an export that parses those.
- `rows` writes the predictions as JSON Lines or CSV.
"""
