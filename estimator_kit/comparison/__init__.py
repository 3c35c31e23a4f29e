"""The work behind `compare`: runs a script twice, and tells where the results first differ.

Each run is a side. The old side is the reference: the old TensorFlow, or else the CPU. The new
side is this installation, on a TPU if `--tpu` names one. The code that runs within a side's process
is in `estimator_kit.compat.compare`.

In reading order:

- `request` parses the command line.
- `sides` runs both sides, and reads the `outcome` that each has written.
- `differences` compares their measurements.
- `report` prints the result as text, JSON or Markdown.
"""
