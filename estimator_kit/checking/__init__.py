"""Tells whether a model will run on a TPU, from its graphs alone."""
