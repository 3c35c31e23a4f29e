"""The world around TensorFlow as legacy code knew it: Python, NumPy, protobuf and libraries."""
