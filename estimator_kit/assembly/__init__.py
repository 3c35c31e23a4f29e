"""Turns flags into a Job. The only package that imports the builders, and it does so by name.

In reading order:

- `assemble` calls the others in turn.
- `references` imports the builders, and what a flag names as `module:attr`.
- `pretrained` finds the model to start from.
- `data` opens the sources and builds the input_fns.
- `defaults` chooses the head and network that suit the data, and `labels` the heads for several.
- `model` builds the model_fn.
- `callbacks` finds the hooks and the function to call after an evaluation.
"""
