"""What a built model_fn needs to behave alike on every device.

In reading order:

- `replicas` counts and adds up over the replicas of a TPU or a strategy.
- `batch_norm` takes its statistics over all of them.
- `seeds` and `dropout` make initial weights and masks follow the graph's seed.
- `keras_layers`, `keras_weights` and `keras_optimizers` let Keras 2 work in an Estimator's graph.
- `feature_columns` splits the work of `tf.feature_column`s between the input and the device.
- `label_scales` reads a regression's scale from a checkpoint.
- `padding` tells a built input_fn whether the model_fn knows its mask.
- `stablehlo` lets TensorFlow read what JAX writes.
"""
