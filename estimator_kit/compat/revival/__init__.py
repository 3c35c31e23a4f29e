"""Brings Estimator back on a TensorFlow that has dropped it."""
