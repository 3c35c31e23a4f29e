"""Where examples come from: one module or package for each kind of data.

From the simplest on:

- `arrays` holds NumPy arrays. `numpy_files` and `idx` read files into those, and `generated` makes
  some up.
- `datasets` takes a user's function that returns a `tf.data.Dataset`.
- `language_model` cuts text files into tokens, each labelled with the next.
- `images` reads folders of images and masks.
- `records` streams TFRecord files.
- `tables` reads CSV, Parquet, JSON Lines and DataFrames, and `text_columns` the text in those.
  `raw_tables` hands their columns to `tf.feature_column`s.

Each kind has a `Source`, which feeds training, and an `Encoder`, which holds what was learned from
the training data. `estimator_kit.contract.parts` lists the formats and the encoders.
"""
