"""Brings Estimator back on a TensorFlow that has dropped it.

In reading order:

- `keras2` makes `tf.keras` Keras 2, before TensorFlow loads.
- `revive` makes Estimator importable, with the stand-ins in `removed`. `namespaces` helps it to
  put `tf.estimator` back.
- `aliases` finds the private modules and names that have only moved.
- `queue_runners` mends the threads of `numpy_input_fn`.
"""
