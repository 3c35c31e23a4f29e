"""NumPy 1's arithmetic, printing and results, for legacy code that runs on NumPy 2.

In reading order:

- `requirement` tells whether the installed NumPy can give them, and stops the code if it cannot.
- `switches` turns on the arithmetic and the printing that NumPy 2.0 and 2.1 still contain. 2.1
  keeps both for each thread, so `threads` carries them to all.
- `results` lists the functions whose results have changed besides, and `corrections` turns them
  back. `methods` does both for arrays and scalars. `ties` has the old order of equal elements.
"""
