"""Turns the forms in which a caller has its data into what one of a model's signatures takes.

In reading order:

- `routing` chooses the signature for each call of `Predictor`, and prepares the inputs for it.
- `rows` turns a list of row dicts into columns.
- `images` reads image files, and scales uint8 pixels.
- `examples` writes columns as serialized Examples, with the features that `parse_spec` finds in
  the model's graph.
"""
