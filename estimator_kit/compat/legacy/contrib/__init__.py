"""Serves `tf.contrib` to 1.x code.

In reading order:

- `catalogue` says where its names live today, with a `family` for each subpackage.
- `modules` makes its modules, from the catalogue and from 1.15's originals.
- `offline` has our own versions of a few names, for use without the originals.
"""
