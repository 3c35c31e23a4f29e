"""Turns flags into a Job. It imports the builders by name, and only when it needs them.

In reading order:

- `assemble` calls the others in turn.
- `references` imports the builders, and what a flag names as `module:attr`.
- `pretrained` finds the model to start from.
- `data` opens the sources and builds the input_fns.
- `defaults` chooses the head and network that suit the data, and `labels` a head for each label.
- `whole_numbers` tells classes from quantities, and `codings` numbers, scales and weights them.
- `table_recipe` chooses the length and the optimizer for a table.
- `model` builds the model_fn.
- `leftovers` unsets what a config file has for a part that a flag has replaced.
- `callbacks` finds the hooks and the function to call after an evaluation.
"""
