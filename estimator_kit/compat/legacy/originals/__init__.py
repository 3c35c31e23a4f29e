"""TensorFlow 1.15's own Python for what 2.x has removed, loaded from its published wheels."""
