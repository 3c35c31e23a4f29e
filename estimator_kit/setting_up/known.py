"""Lists what is known of the packages that old projects ask for."""

HELD = ("keras", "numpy", "protobuf", "tensorboard", "tensorflow-estimator", "tf-keras")
"""With TensorFlow itself, the packages whose release no project can change."""

TESTED = {
    "adanet": "==0.9.0",
    "bert-tensorflow": "==1.0.1",
    "dopamine-rl": "==3.2.1",
    "kfac": "==0.2.0",
    "mesh-tensorflow": "==0.1.21",
    "tensor2tensor": "==1.15.7",
    "tensorflow-addons": "==0.23.0; python_version < '3.12'",
    "tensorflow-datasets": "==4.9.*",
    "tensorflow-gan": "==2.1.0",
    "tensorflow-hub": "==0.15.0",
    "tensorflow-lattice": "==2.0.13",
    "tensorflow-metadata": ">=1.17",
    "tensorflow-probability": "=={probability}",
    "tensorflow-ranking": "==0.5.5",
    "tensorflow-serving-api": ">=2.15",
    "tensorflow-text": "=={tensorflow}.*",
    "tf-slim": "==1.1.*",
    "tfx-bsl": ">=1.17",
}
"""The release to take of each library that stands on TensorFlow, whoever asks for another."""

PROBABILITY = {"2.15": "0.23.0", "2.16": "0.24.0", "2.17": "0.24.0"}
NEWEST_PROBABILITY = "0.25.0"
"""TensorFlow Probability refuses a TensorFlow that is older than the one it was made for."""

_OTHER_BUILDS = """
intel-tensorflow nvidia-tensorflow tensorflow-aarch64 tensorflow-base tensorflow-cpu
tensorflow-cpu-aws tensorflow-gpu tensorflow-intel tensorflow-macos tensorflow-mkl tensorflow-rocm
tensorflow-tpu tf-nightly tf-nightly-cpu tf-nightly-gpu
"""
REPLACED = {
    **dict.fromkeys(_OTHER_BUILDS.split(), "tensorflow"),
    "keras-nightly": "keras",
    "pil": "pillow",
    "seqio-nightly": "seqio",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tb-nightly": "tensorboard",
    "tensorflow-gpu-estimator": "tensorflow-estimator",
    "tensorflow-probability-gpu": "tensorflow-probability",
    "tensorflow-serving-api-gpu": "tensorflow-serving-api",
    "tensorflow-tensorboard": "tensorboard",
    "tensorflow-text-nightly": "tensorflow-text",
    "tf-estimator-nightly": "tensorflow-estimator",
    "tf-hub-nightly": "tensorflow-hub",
    "tf-keras-nightly": "tf-keras",
    "tfa-nightly": "tensorflow-addons",
    "tfds-nightly": "tensorflow-datasets",
    "tfp-nightly": "tensorflow-probability",
    "yaml": "pyyaml",
}
"""The package that has the files of each nightly build, other build or mistaken name."""

_BACKPORTS = """
argparse asyncio backports-abc backports-functools-lru-cache backports-shutil-get-terminal-size
backports-ssl-match-hostname backports-zoneinfo configparser contextvars dataclasses enum enum34
functools32 futures importlib ipaddress logging multiprocessing ordereddict pathlib pickle5 scandir
statistics subprocess32 typing uuid wsgiref
"""
_OF_ANOTHER_MACHINE = """
appnope mkl-fft mkl-random mkl-service pkg-resources pypiwin32 pywin32 pywinpty tensorflow-metal
wincertstore
"""
NEEDLESS = {
    **dict.fromkeys(_BACKPORTS.split(), "Python 3 has it built in"),
    **dict.fromkeys(_OF_ANOTHER_MACHINE.split(), "it belongs to the system that wrote the file"),
    "tensorboard-plugin-wit": "it served only an old TensorBoard",
    "tensorflow-io-gcs-filesystem": "it is built for an old TensorFlow",
}
"""Why each of these is installed for nobody."""

OLDEST_FOR_NUMPY_2 = {
    "bottleneck": "1.4", "contourpy": "1.2.1", "gensim": "4.4", "h5py": "3.11", "jax": "0.4.30",
    "librosa": "0.9", "matplotlib": "3.8.4", "numba": "0.60", "numexpr": "2.10.1",
    "opencv-contrib-python": "4.10.0.84", "opencv-contrib-python-headless": "4.10.0.84",
    "opencv-python": "4.10.0.84", "opencv-python-headless": "4.10.0.84", "pandas": "2.2.2",
    "pycocotools": "2.0.8", "pywavelets": "1.6", "scikit-image": "0.23.2", "scikit-learn": "1.4.2",
    "scipy": "1.13", "shapely": "2.0.4", "spacy": "3.8", "statsmodels": "0.14.2", "tables": "3.10",
    "torch": "2.3",
}  # fmt: skip
"""Earlier releases of these may install beside NumPy 2, and then fail to load."""

OLDEST = {
    "apache-beam": "2.72", "cloudpickle": "2.2", "dill": "0.3.1", "gast": "0.4", "joblib": "1.2",
    "markdown": "3.3.4", "python-dateutil": "2.7", "resampy": "0.4", "setuptools": "68",
    "six": "1.16", "urllib3": "1.26", "werkzeug": "2.2", "wrapt": "1.14",
}  # fmt: skip
"""Earlier releases of these install, and then fail with today's Python or TensorFlow."""

UNBOUND = ("cloudpickle>=2.2", "gym")
"""These take the place of what libraries ask: a cloudpickle that is too old, and Gym's Atari."""

PREFERRED = {"gym": "<0.18", "librosa": "<0.10", "pandas": "<3", "transformers": "<5"}
"""Later releases changed what old code relies on, so they are taken only if they are asked for."""
