"""TensorFlow 1.15's own Python for what 2.x has removed, loaded from its published wheels.

In reading order:

- `wheels` says what the files are and where they go, and `unpacking` downloads and unpacks them.
- `loader` imports them, on top of `quiet_loader`, and `functions` loads a part of one.
- `missing_internals` supplies the kernels and private names that they need and 2.x lacks. It
  takes some from `removed_functions` and `eager_callbacks`.
- `old_keras` does the same for standalone Keras and the scikit-learn wrappers.
"""
