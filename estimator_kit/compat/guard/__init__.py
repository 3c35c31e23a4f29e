"""Keeps a script under `check` or `compare` from changing any file, while it sees its own changes.

In reading order:

- `start` turns the guard on, for the rest of the process's life.
- `overlay` keeps the script's changes to local files in a scratch folder, and `buckets` the others.
- `hooks` replaces a library's functions. `python_files`, `tensorflow_files`, `tensorflow_ops` and
  `native_libraries` use it to send each path through those two. So does `python27_files`, on that
  Python alone.
- `landlock` has the kernel refuse any write that goes around them.
- `commands` stops the script before it starts another program.

The old interpreter of `compare` loads this folder by its path. So it must run on Python 3.7 with
TensorFlow 1.15, and but for `declared` it imports nothing else of ours. For Python 2.7,
`estimator_kit.comparison.lowering` makes a copy, which may need to learn of a new construct.
"""
