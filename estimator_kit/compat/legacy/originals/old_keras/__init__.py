"""Standalone Keras 2.0 to 2.3 and the scikit-learn wrappers, loaded from their published files.

In reading order:

- `published` lists the releases, and `choice` picks those that a project gets.
- `importing` makes `import keras` load them.
- `dependencies` supplies what they stood on: TensorFlow's private names, h5py 2 and old NumPy.
- `update_order` orders a training step as TensorFlow 1.15 usually did.
- `lambdas` loads the functions in a model that an old Python saved, which `old_marshal` reads.
- `scikit_learn` brings `tf.keras.wrappers` back, and fits all wrappers to today's scikit-learn.
"""
