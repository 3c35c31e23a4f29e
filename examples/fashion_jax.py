"""The layers of `fashion_cnn`, as a JAX `(init, apply)` pair."""

from jax.example_libraries import stax


def network(num_outputs):
    convolutions = [stax.Conv(16, (3, 3)), stax.Relu] * 2
    return stax.serial(*convolutions, stax.Flatten, stax.Dense(num_outputs))
