"""What the driver needs to run, save and export the graphs that Estimator builds.

The driver is this package's own training loop, in `estimator_kit.training`. In reading order:

- `run_configs` makes the RunConfig.
- `program` has Estimator build a graph, and hands it to the driver's loop.
- `strategy_graph` builds that graph under a distribution strategy.
- `step_memory` estimates how much memory its step takes.
- `savers` lists what a checkpoint holds, `events` writes event files, and `saved_models` edits
  exports.
"""
