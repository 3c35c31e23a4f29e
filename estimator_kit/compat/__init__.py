"""Every patch to TensorFlow, and every use of its private names.

In reading order:

- `patches` is the registry in which each change is declared, and `versions` checks the packages.
- `import_hooks` acts when a module loads, and `moved_names` is the format of our tables of names.
- `revival` brings Estimator back, and `legacy` gives old scripts the libraries of their time.
- `kernels` replaces the C++ of `tf.contrib`, and `boosted_trees` that of those Estimators.
- `tpu` joins the back ends to TensorFlow, and `graphs` serves those who rewrite a graph.
- `model` serves a built model_fn, and `driver` the training loop.
- `speed` shortens the time between steps, and `graph_optimizer` the steps themselves.
- `servers` keeps a local cluster on loopback, `noise` quiets the log, and `settings` changes those
  of other libraries.
- `check` and `compare` serve those commands, and `guard` protects a script's files under both.
  `python27` lets the last two run on that Python.
"""
