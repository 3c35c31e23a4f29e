"""Gives old scripts the TensorFlow, Keras and NumPy of their time."""
