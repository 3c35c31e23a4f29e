"""What Python 2.7 lacks to run `compare` and `guard`, when it is the old side of a comparison.

`estimator_kit.comparison.lowering` makes a copy of those two packages that calls these modules.
They are lowered too, but get no replacements themselves, so they use only what 2.7 has.

In reading order:

- `language` stands in for syntax and built-in functions.
- `library` stands in for names of the standard library. The script's own view of it is unchanged.
"""
