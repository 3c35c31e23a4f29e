"""The part of `compare` that runs inside the script's process.

`compare` runs a script twice, and each run is a side. The old side is the reference: the old
TensorFlow, or else the CPU. The new side is this installation, on a TPU if `--tpu` names one.

In reading order:

- `side` starts the script, with the `side_settings` that `estimator_kit.comparison` gives it.
- `seeding` seeds Python and NumPy.
- `interception` stops the script at its first call of an Estimator.
- `trial` takes the measurements there, and stores them with `arrays`.
- `stand_ins` copies the script's Estimator, from the arguments that `tpu_arguments` recorded.
- `batches` replays the old side's input, and `draws` gives both sides the same random numbers.
- `read_order` fixes the order of a step's reads and writes.
- `rounding` finds the weights that only rounding errors move.
- `patching` applies these modules' patches, and `declared` enters them in the registry.

The old interpreter loads this folder by its path. So it must run on Python 3.7 with TensorFlow
1.15. Of our other packages it imports only the guard. `declared` is the one exception.
"""
