"""Knows which release of TensorFlow the code was written for, and restores those of 2.x.

In reading order:

- `written_for` holds the choice. `pins` reads what a project says that it needs.
"""
