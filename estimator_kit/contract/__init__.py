"""What the driver and the two builder packages agree on. Only `receivers` imports TensorFlow.

In reading order:

- `errors` has our errors and their exit codes, and `wording` helps to write their messages.
- `built` has the types of the model_fns and input_fns that the builders return.
- `parts` lists the built-in heads, networks, optimizers, schedules, formats and encoders.
- `keys` names the features, files and `params` that mean something to the kit.
- `labels` describes the data's labels to a model, and `metrics` says what a metric's name tells.
- `display` hands a model_fn's scalars to the driver's log.
- `infeed` has a TPU's rules for its input, and `op_types` sorts ops into classes.
- `encoder` is what a run learned from its data. `serving` describes the inputs of an export, and
  `receivers` builds them.
- `calling` calls a user's function, `lists` splits comma lists, and `extras` imports an extra.
"""
