"""Each module replaces something in a step that stock TensorFlow cannot hand to XLA."""
