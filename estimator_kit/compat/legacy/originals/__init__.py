"""TensorFlow 1.15's own Python for what 2.x has removed, loaded from its published wheels.

In reading order:

- `wheels` downloads and unpacks the files.
- `loader` imports them, and `functions` loads a part of one.
- `missing_internals` supplies the kernels and private names that they need and 2.x lacks.
"""
