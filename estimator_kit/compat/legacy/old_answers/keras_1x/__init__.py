"""Has `tf.keras` accept, name and compute what it did in TensorFlow 1.15, old faults included.

In reading order:

- `replacing` declares an old function or method, and puts it in place. `restoration` applies all.
- `checks` lifts the checks that Keras has gained. `arguments` keeps their order, `names` the names
  of variables, and `configs` the form of saved models.
- `lost_names` brings back what is gone.
- `backend`, `losses`, `metrics`, `optimizers`, `layers`, `recurrent`, `models`, `callbacks`,
  `preprocessing` and `applications` have the old answers of their subjects.
"""
