"""The world around TensorFlow as legacy code knew it: Python, NumPy, protobuf and libraries.

In reading order:

- `old_names` supplies dropped names. `removed_from_numpy`, `removed_from_scipy` and
  `removed_from_python` have those that had to be written again.
- `old_methods` supplies dropped methods.
- `old_calls` lists the calls that are now refused. `lenient` retries them, where `call_sites` finds
  that a function is only called. `universal_newlines` does so for `open`.
- `numpy_1` gives NumPy 1's arithmetic, printing and results.
- `old_protos` imports the `_pb2.py` files of an old protoc, and `old_pickles` loads Keras's.
- `libraries` mends what TensorFlow's neighbours have broken.
"""
