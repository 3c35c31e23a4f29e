"""The C++ kernels of `tf.contrib`, written again from ordinary ops.

- `arrays`, `beam_search`, `block_cells`, `crosses`, `factorization`, `ffmpeg`, `images`,
  `neighbours`, `text` and `variables` each hold the kernels of one subject. A function has the name
  and the arguments of the op that it replaces.
- `refused` says why each of the others is missing, and what to use.
- `old_graphs` puts them into a stored graph that names the original ops, and
  `stored_nodes` says how to call some of them for a node.
"""
