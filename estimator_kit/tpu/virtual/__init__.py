"""`virtual://N`: rewrites a TPU graph into one that plain TensorFlow runs."""
