"""Checkpoints, and the lock on a model directory.

In reading order:

- `checkpoints` finds and verifies them, and `downloads` keeps a local copy of one in a bucket.
- `checkpoint_manager` adds, prunes and repairs them for the trainer.
- `fall_back` does that repair for a legacy script.
- `matching` compares one with a graph, and `optimizer_state` tells its weights from the rest.
- `locks` gives a folder to one writer at a time.
"""
