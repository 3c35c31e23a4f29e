"""Connects TensorFlow to the TPU back ends, and asks it about a TPU."""
