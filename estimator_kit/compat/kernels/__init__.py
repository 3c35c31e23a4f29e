"""The C++ kernels of `tf.contrib` that real code needs, written again from ordinary ops.

- `beam_search`, `block_cells`, `crosses` and `images` each hold the kernels of one subject. A
  function has the name and the arguments of the op that it replaces.
- `old_graphs` puts them, and those of the boosted trees, into a stored graph that names the
  original ops.
"""
