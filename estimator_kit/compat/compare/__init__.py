"""The part of `compare` that runs inside the script's process.

`compare` runs a script twice, and each run is a side. The old side is the reference: the old
TensorFlow, or else the CPU. The new side is this installation, on a TPU if `--tpu` names one. The
old side runs first, and the new side reads its record.

In reading order:

- `side` starts the script, with the `side_settings` that `estimator_kit.comparison` gives it.
- `interception` takes over each call of an Estimator, and `loops` skips those that repeat.
  `waiting` shortens the script's sleeps. `plain_values` tells what a function or a hook holds,
  and `script_source` what the script's files say. `contrib_learn` brings in the calls of
  `tf.contrib.learn`'s Estimators.
- `calls` measures `train`, `evaluate` and `predict` on one of the `devices`. `exports` measures a
  SavedModel.
- `record` stores the measurements, with `arrays`. `distances` says how far two of them are apart.
- `chance` makes both sides draw the same random numbers.
- `tpu_arguments` keeps what a TPUEstimator was made from, and `graph_walks` finds ops.
- `patching` applies these modules' patches, and `declared` enters them in the registry.

The old interpreter loads this folder by its path. So it must run on Python 3.7 with TensorFlow
1.15. Of our other packages it imports only the guard. `declared` is the one exception. For
Python 2.7, `estimator_kit.comparison.lowering` makes a copy, which may need to learn of a new
construct.
"""
