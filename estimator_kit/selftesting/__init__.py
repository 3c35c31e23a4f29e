"""The work behind `selftest`: runs small programs on an address, and compares them with the CPU.

In reading order:

- `request` parses the command line, and names the programs.
- `trials` starts a process that times the programs, and then has `compare` run each.
- `script` is what those processes run. It makes a TPUEstimator of one of the `networks`.
- `report` prints the stack, the devices, the differences and the times.
"""
