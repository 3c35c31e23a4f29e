"""One side of `compare`, inside the script's process.

The old interpreter loads this folder by its path. So it must run on Python 3.7 with TensorFlow
1.15, and but for `declared` it imports nothing else of ours than the guard.
"""
