"""Gives Estimator and what surrounds it the answers of 1.15. `estimator_1x` applies them.

- `columns` has the variables of feature columns.
- `training` has warm starts, hooks and `TrainSpec`, and what code for 2.15 needs too.
- `input_checkpoints` has the hook that saves the place in the input.
- `exports` has exporters, predictions, and the Estimator that is made of an export.
- `keras_models` has `model_to_estimator`.
- `tpu` has TPUEstimator and its optimizers.
"""
