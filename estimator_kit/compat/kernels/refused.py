"""Says why a kernel of `tf.contrib` has not been written again, and what to use in its place."""

import re

# Each key is a pattern for the whole names of some ops. The first that matches counts.
_ADVICE = {
    r"\w*TreeEnsemble\w*|\w*StatsAccumulator\w*|\w*Quantile\w*|Build\w+Splits|GradientTrees\w+": (
        "It is part of tf.contrib.boosted_trees, whose trees were built in C++. "
        "Use tf.estimator.BoostedTreesClassifier or BoostedTreesRegressor."
    ),
    r"\w*Tree\w*|\w*FertileStats\w*|\w+V4|FeatureUsageCounts|ReinterpretStringToFloat": (
        "It is part of tf.contrib.tensor_forest, whose trees were built in C++. "
        "Use the random forests of scikit-learn or TensorFlow Decision Forests."
    ),
    "ScatterAddNdim": "It is part of tf.contrib.tensor_forest. Use tf.scatter_nd_add.",
    r"\w*Bytes(InUse|Limit)": (
        "It read the allocator of a GPU, which no op does today. "
        'Between steps, call tf.config.experimental.get_memory_info("GPU:0").'
    ),
    "FusedConv2DBiasActivation": (
        "It called cuDNN directly. Use tf.nn.conv2d, tf.nn.bias_add and tf.nn.relu."
    ),
    "RemoteFusedGraphExecute": (
        "It ran a graph on Qualcomm's Hexagon processor. Use LiteRT with a delegate."
    ),
    r"\w*(Bigtable|BigQuery)\w*": (
        "It was a client of a Google Cloud service. Read with google-cloud-bigtable or "
        "google-cloud-bigquery in Dataset.from_generator, or export the table to files."
    ),
    r"GcsConfigure\w+": (
        "It set up a worker's client of Cloud Storage. Remove the call, and set the variables "
        "GOOGLE_APPLICATION_CREDENTIALS and GCS_READ_CACHE_MAX_SIZE_MB where the worker runs."
    ),
    "(Ignite|Kafka|Kinesis)Dataset": (
        "It was a client of that service. Use the service's Python client in "
        "Dataset.from_generator."
    ),
    "SequenceFileDataset": (
        "No op reads Hadoop's files today. Convert them to TFRecord files, or read them in "
        "Dataset.from_generator."
    ),
    "(Try)?Rpc": "It called a gRPC server. Call the server with grpcio in tf.py_func.",
    "SingleImageRandomDotStereograms": (
        "It drew pixel after pixel with the C library's random numbers, which no op can repeat. "
        "Draw the picture with NumPy in tf.py_func."
    ),
}


def advice(op_type: str) -> str:
    """Returns the reason and the alternative for an op such as `KafkaDataset`, or ""."""
    for pattern, text in _ADVICE.items():
        if re.fullmatch(pattern, op_type):
            return text
    return ""
