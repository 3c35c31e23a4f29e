"""The contracts of job services. Nothing here imports TensorFlow or contacts a host.

In reading order:

- `base` defines an offer: a value for an option that the user has not given.
- `sagemaker` and `vertex` make their services' offers from the environment.
- `tuning` identifies a tuning trial, and reports its scores.
"""
