"""Rewrites `fixtures/` from TensorFlow 1.15. The program `ffmpeg` must be on the PATH.

python3.7 -m venv tf1
tf1/bin/pip install tensorflow==1.15.5 'protobuf<3.21' bert-tensorflow==1.0.1 pandas \\
    'h5py<3' scikit-learn==0.21.3 \\
    pyyaml==5.3.1 requests future \\
    tensorflow-hub==0.12.0 tensorflow-probability==0.7.0 tensorflow-datasets==3.2.1 gym==0.17.3 \\
    tensorflow-gan==2.0.0 gin-config==0.4.0 mesh-tensorflow tf-slim kfac==0.2.0 pillow pypng sympy
tf1/bin/pip install --no-deps tensor2tensor==1.15.7
tf1/bin/python tests/compat/legacy/regenerate_fixtures.py
"""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

import bert_job
import tensorflow as tf

HERE = pathlib.Path(__file__).resolve().parent
FIXTURES = HERE / "fixtures"
RECORDED = (
    "contrib_names", "contrib_values", "libraries", "old_export", "old_world",
    "original_estimators", "original_ffmpeg", "original_kernels", "original_ops",
    "original_sequences", "original_tools", "original_wals",
)  # fmt: skip


def keep_checkpoint(model_dir, name):
    prefix = tf.train.latest_checkpoint(str(model_dir))
    for suffix in (".index", ".data-00000-of-00001"):
        shutil.copy(prefix + suffix, FIXTURES / (name + suffix))


def record_keras(work):
    """Records each release of standalone Keras. Its steps race, so compare two recordings."""
    for release in ("2.0.8", "2.2.4", "2.3.1"):
        install = ["-m", "pip", "install", "--no-deps", f"--target={release}", f"keras=={release}"]
        subprocess.run([sys.executable, *install], cwd=work, check=True)
        program = HERE / "programs/standalone_keras.py"
        command = [sys.executable, program, FIXTURES / f"standalone_keras_{release}.json"]
        subprocess.run(command, cwd=work, env={**os.environ, "PYTHONPATH": release}, check=True)
    with open(FIXTURES / "keras_wrappers.json", "w") as file:
        command = [sys.executable, HERE / "programs/keras_wrappers.py", "tensorflow.keras"]
        subprocess.run(command, stdout=file, check=True)


def main(work):
    def python(*arguments):
        subprocess.run([sys.executable, *map(str, arguments)], cwd=work, check=True)

    shutil.rmtree(FIXTURES / "kernels_export", ignore_errors=True)
    for name in ("old_export", "original_kernels", "original_wals"):
        python(HERE / f"programs/{name}.py", "write")
    for name in RECORDED:
        python(HERE / f"programs/{name}.py", FIXTURES / f"{name}.json")
    python(HERE / "programs/saved_functions.py", FIXTURES / "saved_functions.json")
    record_keras(work)
    for steps in (4, 8):
        python(HERE / "programs/tpu_trainer.py", "--model_dir=trainer", f"--steps={steps}")
        keep_checkpoint(work / "trainer", f"trainer.ckpt-{steps}")
    bert_job.write_inputs(work)
    python(*bert_job.classifier("--do_train", "--do_predict"))
    keep_checkpoint(work / "classifier", "bert.ckpt")
    shutil.copy(work / "classifier/test_results.tsv", FIXTURES / "bert_predictions.tsv")


if __name__ == "__main__":
    if not tf.__version__.startswith("1.15."):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(pathlib.Path(folder))
