"""Every patch to TensorFlow, and every use of its private names."""
