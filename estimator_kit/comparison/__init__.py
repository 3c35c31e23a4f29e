"""The work behind `compare`: runs a script twice, and tells where the results differ.

Each run is a side. The old side is the reference: the old TensorFlow, or else the CPU. The new
side is this installation, on a TPU if `--tpu` names one. The code that runs within a side's process
is in `estimator_kit.compat.compare`.

In reading order:

- `request` parses the command line.
- `plan` says which processes a request needs, and `sides` runs one. `lowering` readies a side's
  code for Python 2.7.
- `outcome` describes what each has written. `recording` keeps the old side's for later.
- `judging` compares their measurements, and gives `verdicts`.
- `coverage` says what was measured, and `report` prints all that as text, JSON or Markdown.
"""
