"""The fast path, which takes a training step quickly for a script and for the train command."""
