"""The rewrites of a graph's input.

In reading order:

- `pipelines` finds the tf.data pipelines that may change, and applies the next two to each.
- `batch_then_parse` moves the maps of single examples behind their batch.
- `read_ahead` puts a fixed prefetch in the place of tf.data's autotuning.
- `features_ahead` moves the work of feature columns into the pipeline.
- `vectorizing` turns a function of one example into one of a batch, by the rules of `batched_ops`.
- `stages` names the kinds of stages.
- `building` copies ops, and opens and defines the functions that they call.
- `queue_whole_batches` speeds up `numpy_input_fn` and `pandas_input_fn`, whose order of rows
  `row_order` works out.
"""
