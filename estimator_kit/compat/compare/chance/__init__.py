"""Makes both sides of a comparison draw the same numbers, and work in the same order.

In reading order:

- `seeding` seeds Python and NumPy.
- `seeds` seeds TensorFlow's random ops, in initializers and inputs.
- `draws` replaces those of a model_fn, whose steps are run more than once and on other devices.
- `input_order` makes an input's shuffles and threads repeatable.
- `read_order` fixes the order of a step's reads and writes.
"""
