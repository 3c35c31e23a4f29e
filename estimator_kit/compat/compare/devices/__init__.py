"""Where a measured step runs, and how it gets the batch that was chosen for it.

In reading order:

- `choice` picks the device for a call.
- `plain` is the one without a TPU, which the others extend.
- `layout` says how TPUEstimator deals an input out to the cores.
- `infeed` runs a step on the new side's TPU.
- `reference` does on the old side's CPU what a TPU did, with the sums of `collectives`.
"""
