"""Converts numeric exports, and runs them in LiteRT and ONNX Runtime: `converted.py FOLDER...`.

Each folder has `export` and `inputs.npy`, and gets `litert.npz` and `onnx.npz`.
"""

import runpy
import sys

import numpy as np
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

for folder in sys.argv[1:]:
    inputs = {"inputs": np.load(f"{folder}/inputs.npy")}
    converted = tf.lite.TFLiteConverter.from_saved_model(f"{folder}/export").convert()
    litert = Interpreter(model_content=converted)
    np.savez(f"{folder}/litert.npz", **litert.get_signature_runner()(**inputs))
    sys.argv = ["", f"--saved-model={folder}/export", f"--output={folder}/model.onnx", "--opset=17"]
    runpy.run_module("tf2onnx.convert", run_name="__main__")
    onnx = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    names = [each.name for each in onnx.get_outputs()]
    np.savez(f"{folder}/onnx.npz", **dict(zip(names, onnx.run(None, inputs), strict=True)))
