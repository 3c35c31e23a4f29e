"""The old answers of the API that keeps state. `tests/differential/families/stateful` finds them.

- `variables` has `get_variable`'s initializers and regularizers.
- `training` has the optimizers, schedules and checkpoints of `tf.train`.
- `datasets` has `tf.data`, and `files` has `tf.io.gfile` and the readers of records.
"""
