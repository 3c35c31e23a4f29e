"""Writes exports, and predicts from them or from a model_fn.

Writing an export, in reading order:

- `export` stages it, adds its further files and publishes it under a number.
- `any_batch` makes the model_fn predict for any number of examples.
- One module writes each format: `estimator_export` for TensorFlow Serving, `numeric` for
  converters, `reusable` (with `tracing`) for TensorFlow 2, and `weights` for safetensors.
- `contents` lists an export's files, and removes them.

Predicting, in reading order:

- `predictor` has `Predictor`.
- `loading` brings an export or a model_fn into a session.
- `inputs` turns rows, image files and named values into what a signature takes.
- `feeding` checks the inputs against the model's, with the data's `Encoder` around it.
- `signatures` runs the session, a batch at a time.
"""
