"""The machines of a job and their addresses.

In reading order:

- `environment` reads the variables that launchers set.
- `cluster` finds a job's tasks in them, and `launched_hosts` those of Slurm or a TPU slice.
- `address_syntax` reads TPU addresses.
- `loopback` tells whether an address leads to this machine, and `open_ports` keeps a port there.
- `patience` says how long to wait for a silent process.
"""
