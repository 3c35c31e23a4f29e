"""What a built model_fn needs to behave alike on every device.

In reading order:

- `replicas` counts and adds up over the replicas of a TPU or a strategy.
- `batch_norm` takes its statistics over all of them.
- `seeds` and `dropout` make initial weights and masks follow the graph's seed.
- `keras_layers`, `keras_weights` and `keras_optimizers` let Keras 2 work in an Estimator's graph.
- `stablehlo` lets TensorFlow read what JAX writes.
"""
