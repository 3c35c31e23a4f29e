"""Knows which release of TensorFlow the code was written for, and restores those of 2.x.

In reading order:

- `written_for` holds the choice. `pins` reads what a project says that it needs.
- `restoration` lists the steps for 2.x code. `public_modules` makes every import see their work.
- `lost_names` and `lost_methods` bring back what came and went, which needs no release. Its code is
  in `lost_functions`, `lost_layers` and `mixed_precision`.
- `history` applies the changes that depend on the release. `optimizers`, `arguments`,
  `keras_behaviour`, `keras_answers`, `keras_callbacks`, `old_pictures` and `saved_graphs` declare
  them.
"""
