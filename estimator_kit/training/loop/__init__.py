"""The training loop, with its saving, warm start, profiling and progress.

In reading order:

- `trainer` opens the session and builds the rest.
- `outer_loop` decides when to save, to evaluate and to end.
- `inner_loop` takes the steps in between.
- `training_session` runs the graph once, and tracks the global step.
- `stopping` gathers the reasons to end early.
- `saving` writes a checkpoint, and `periodic_evaluation` has it scored.
- `warm_start` loads another run's weights.
- `progress` shows and logs the steps, and `profiling` traces some of them.
"""
