"""Reads TFRecord files of `tf.train.Example` and `SequenceExample`.

In reading order:

- `record_source` is the source, which uses all of the rest.
- `shards` learns each file's compression and size, and `framing` reads its records in Python.
- `feature_lists` shows both kinds of message as one map of features.
- `record_fitting` learns from the training records. `census` reads on past the sample for it,
  `schema` infers the `fields`, `image_metadata` tells which to leave out, and `labels` numbers the
  classes. `record_encoder` keeps the result.
- `survey` checks each record in Python, and `counting` counts them faster with TensorFlow. Both
  give `runs`, the stretches of good records that the pipeline streams.
- `parsing` turns a batch of those into columns.
- `deepvariant` reads DeepVariant's own descriptions of its records.
"""
