"""Replacements for the modules that Estimator imports and TensorFlow has removed."""
