"""Heads, which turn a network's outputs into predictions, losses and metrics.

In reading order:

- `base` has the `Head` protocol, and the checks that all heads share.
- `regression` is the simplest head.
- `classification` picks one class, and `binary` answers one or several yes-or-no questions.
- `segmentation` picks a class for each pixel, and `tokens` one for each position of a sequence.
- `classes` has the softmax loss and the per-class counts, `auc` the areas under the curves, and
  `spans` the scores of a tagger's spans.
"""
