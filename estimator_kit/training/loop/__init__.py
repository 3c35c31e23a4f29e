"""The training loop, with its saving, warm start, profiling and progress."""
