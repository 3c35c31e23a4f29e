"""The protos that describe TPU embeddings, and the optimizers that they name."""

from typing import Any

from tensorflow.core.protobuf.tpu import (
    optimization_parameters_pb2,
    tpu_embedding_configuration_pb2,
)

Configuration: Any = tpu_embedding_configuration_pb2.TPUEmbeddingConfiguration
Accumulation: Any = optimization_parameters_pb2.GradientAccumulationStatus
