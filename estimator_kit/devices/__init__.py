"""Finds the TPU that a run asks for, waits for it, and describes it in a RunConfig."""
