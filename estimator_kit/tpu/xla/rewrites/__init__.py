"""Each module replaces something in a step that stock TensorFlow cannot hand to XLA.

In the order that `lowering` applies them:

- `outside_compilation` takes out the host's work.
- `loops` and `branches` turn control flow v1 into While and If, with the help of `structure`.
- `collectives`, `resizing` and `randomness` replace those ops.
- `jax_branches` picks the right platform's code in what jax2tf has made.
- `stand_ins` takes out an op that XLA has refused, so that the next fault can be found.

They share `calls`, which puts a Python function in an op's place, and `markers`, which leaves an
op's work to JAX.
"""
