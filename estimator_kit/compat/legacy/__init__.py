"""Gives old scripts the TensorFlow, Keras and NumPy of their time.

In reading order:

- `redirect` changes what an import means, by who makes it. `own_code` tells the user's code from
  installed programs, and `declared` enters the patches of such early modules in the registry.
- `releases` knows which release the code was written for, and restores those of 2.x.
- `legacy_imports` builds the `tensorflow` and `keras` that legacy code gets, out of `views`.
  `private_modules` adds those under `tensorflow.python`, and `keras_layout` Keras's old paths.
- `contrib` serves `tf.contrib`, with the `originals` of 1.15 behind it.
- `old_answers` gives TensorFlow's functions their old results.
- `ecosystem` restores Python, NumPy, protobuf and other libraries.
- `python2` converts a project that was written for Python 2.
- `old_settings`, `gpu_options` and `estimator_1x` undo later changes to TensorFlow and Estimator.
- `old_servers` writes exports that 1.15 can load.
- `restoring` keeps a stock Estimator from a damaged checkpoint.
- `refusals` stands in for what is gone, and `hints` names the cure for an error.
"""
