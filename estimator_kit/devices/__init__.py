"""Finds the TPU that a run asks for, waits for it, and describes it in a RunConfig.

In reading order:

- `tpu_address` finds out which TPU is meant.
- `run_config` connects to it, and makes the RunConfig.
- `cloud_tpu` waits for one on other machines, and `ports` tells whether a server answers.
- `remote` refuses local paths that such a TPU could not read.
"""
