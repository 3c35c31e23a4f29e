"""Compares TensorFlow's public API under `run` with what the old releases answered.

A *call* is a Python expression, such as `tf.abs(tensor(2, 3, dtype='int8'))`. Its *outcome* has the
values, dtypes, shapes, gradients, variables and collections that it gives. All but `test_replay`
also runs on Python 3.7.

In reading order:

- `inputs` has the tensors that calls are made of. `variations` varies a call, and `tables` makes
  calls from a text file of arguments.
- `families` holds one module for each kind of name. Each lists calls, and has the functions that
  they need beside `tf`, `np` and `inputs`.
- `observing` makes a call, and `outcomes` sums its answer up and compares two of them. `worker`
  does that in a child, as a bad argument can end a process.
- `record` runs on an old release, and `recordings` keeps what it saw in `recorded/`.
- `replay` makes the calls again under `run`. `accepted` lists what may differ.
- `names` counts what is compared, and `show` prints one call's answer in full.

From the checkout's root:

    OLD_PYTHON -m tests.differential.record FAMILY [NAME ...]
    python -m estimator_kit.run --tf1 -m tests.differential.replay 1.15 FAMILY [NAME ...] --pin

`--pin` marks the calls that differ, before they are mended. `make test` replays those, the first
call of each name and a sample of the others. The `exhaustive` tests replay all. For code written
for 2.x, `--written-for=2.8` takes the place of `--tf1`.
"""
