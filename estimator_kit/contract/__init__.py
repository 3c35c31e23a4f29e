"""What the driver and the two builder packages agree on. Only `receivers` imports TensorFlow."""
