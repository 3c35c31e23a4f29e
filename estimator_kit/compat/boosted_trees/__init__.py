"""Boosted trees: TensorFlow 1.15's own Estimators, over kernels that are written again.

Today's TensorFlow still declares the `BoostedTrees*` ops, but has no kernels for them. Each is
replaced by a function with the op's name and arguments. What an export needs is made of ordinary
ops, and what only training needs calls NumPy.

In reading order:

- `estimators` loads the Estimators, and `kernel_table` puts our functions in the ops' place.
- `messages` defines the protocol buffers in which trees are stored.
- `store` holds a resource's state in a session, and `ensembles` holds trees in it.
- `prediction` computes logits for an export, and `paths` for training and for explanations.
- `splits` finds the best splits of a layer, and `growing` adds them to the last tree.
- `quantiles` turns numbers into buckets, whose boundaries come from `sketches`.
"""
