"""Replacements for the modules that Estimator imports and TensorFlow has removed.

In reading order:

- `estimator_training` joins Estimator to strategies.
- `session_support` and `async_checkpoint` stand in for TPUEstimator's hooks.
- `tpu_embedding` builds the ops of TPU embeddings, from `embedding_configs` and
  `embedding_parameters`. `tpu_embedding_gradient` catches their gradients.
- `functions` has small private functions that libraries call, and `profiler` a module of them.
"""
