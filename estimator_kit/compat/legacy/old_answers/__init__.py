"""Gives TensorFlow's functions the answers of their time, old faults included.

`tests/differential` finds what belongs here. In reading order:

- `namespace` puts a function under all the names that 1.x code may know it by.
- `images` has the functions of that subject.
- `tensorflow_1` applies them all.
"""
