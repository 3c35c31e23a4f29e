"""Connects TensorFlow to the TPU back ends in `estimator_kit.tpu`, and asks it about a TPU.

How a script reaches a back end, in reading order:

- `addresses` declares the `Backend` protocol, and says which back end serves an address.
- `resolvers` answers a script's calls to find and start a TPU.
- `tpu_sessions` hands a session's runs to the back end.
- `tpu_estimator` fits TPUEstimator to it, and `meta_graphs` lets a CPU load what it has saved.
- `accelerators` keeps TensorFlow and JAX apart, and starts JAX on several hosts.
- `pods` makes those hosts act as one program. `pod_input` gives each its share of the input, and
  `input_contents` checks that they have the same data.

What TensorFlow does not make public:

- `hlo` lowers a function, and `shardings` and `embedding_config` read the TPU's protos.
- `tpu_context` reads an input_fn's context, and `tpu_client` a Cloud TPU's state.
"""
