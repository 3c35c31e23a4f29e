"""Tries ways to reach TensorFlow 1.x names, and prints the outcome of each as JSON."""

import json
import sys

outcomes = {}
for statement in sys.argv[1:]:
    try:
        exec("import tensorflow as tf\n" + statement, {"__name__": "user"})
        outcomes[statement] = None
    except Exception as error:
        outcomes[statement] = f"{type(error).__name__}: {error}"
print(json.dumps(outcomes))
