"""The back end of `pjrt://`, which runs the step as one XLA program on a PJRT client's devices.

In reading order:

- `backend` finds the devices behind an address, and `executor` serves one session.
- `compiled` lowers and compiles the step, and `executables` caches the result.
- `ports` puts nodes in the program's place in the host's graph, for Python to feed and fetch.
- `launch` runs one loop of steps, and `weights` moves the variables to the devices and back.
- `host_work` runs the ops that a step calls back for, and `tables` its TPU embeddings.
- `hosts` knows which host has each replica, and `threads` ends the runs as Python exits.
"""
