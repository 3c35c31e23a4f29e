"""This process's memory, signals and children.

In reading order:

- `memory` tells how much more the process can take.
- `process_end` keeps the exit code when a thread is still inside TensorFlow.
- `signal_listeners` tells of a signal even while TensorFlow holds the main thread.
- `termination` ends children and removes temporary files when a command is stopped.
"""
