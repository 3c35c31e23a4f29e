"""Evaluates checkpoints, remembers their scores and chooses among them.

In reading order:

- `evaluator` computes and reports a checkpoint's metrics, and `baselines` words that report.
- `one_pass` runs one input through the model, and `remainder` its last, smaller batch.
- `scorer` records the metrics in the `history`, which knows the best step and an early stop.
- `comparability` tells whether stored scores are on the same data.
- `checkpoint_choice` picks the checkpoint to evaluate or export.
- `continuous` follows a trainer in another process.
"""
