"""Gives TensorFlow the answers of its time, old faults included.

`tests/differential` finds what belongs here. In reading order:

- `namespace` puts a function under all the names that legacy code may know it by, and `signatures`
  gives it its old arguments.
- `functions` has those from tensors to tensors, and `graphs` has shapes, operations and seeds.
- `stateful` has variables, `tf.train`, `tf.data` and files.
- `tools` has `python.tools`, the debugger and TensorBoard.
- `restoration` applies all of those.
- `keras_1x` and `estimators` do the same for `tf.keras` and for Estimator. `layer_seeds` serves
  the former and the early releases of 2.x.
"""
