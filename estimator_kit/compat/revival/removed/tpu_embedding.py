"""Stands where TPUEstimator's embedding API was: it imports, and refuses to be used."""

from typing import Any


class _Removed:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"TPU embeddings ({type(self).__name__}) have been removed from TensorFlow. Use "
            "tf.nn.embedding_lookup or tf.feature_column.embedding_column in the model_fn."
        )


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return type(name, (_Removed,), {})
