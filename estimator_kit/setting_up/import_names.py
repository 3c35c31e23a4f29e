"""Lists the well-known packages by the names under which they are imported.

Anyone can publish a package under a name that old code imports. So an import leads to a package
only through this table, or through the project's own declarations.
"""

from packaging.utils import canonicalize_name

from estimator_kit.setting_up import known

# Each of these is published under the name that imports it.
_SAME_NAME = """
adanet aiohttp albumentations apache_beam astor babel bleach bokeh boto3 botocore bz2file chardet
click cloudpickle colorama colorlog configargparse contextlib2 cython dask decorator deepctr dill
docopt easydict editdistance einops emoji etils fastavro filelock fire flask flask_cors fsspec ftfy
future gensim gevent graphviz gunicorn gym h5py httplib2 httpx huggingface_hub humanize hyperopt
imageio imgaug immutabledict importlib_metadata importlib_resources inflect intervaltree jieba
jinja2 joblib jsonlines jsonschema kaggle keras keras_applications keras_preprocessing kfac librosa
lightgbm lmdb loguru lxml markdown matplotlib mesh_tensorflow mido mir_eval ml_collections mlflow
mock more_itertools mpmath msgpack munch natsort networkx nibabel nltk note_seq numba numexpr numpy
oauth2client omegaconf openpyxl optuna packaging pandas plotly portpicker prettytable pretty_midi
progressbar2 promise psutil pyarrow pycocotools pydicom pydot pydub pygame pyglet pygtrie pymongo
pyparsing pypinyin pytest pytz rdkit redis regex requests resampy rouge_score sacrebleu sacred
sacremoses safetensors scipy seaborn sentencepiece seqeval seqio setuptools shapely simplejson six
soundfile spacy sqlalchemy statsmodels sympy t5 tables tabulate tensor2tensor tensorboard
tensorboardx tensorflow tensorflow_addons tensorflow_datasets tensorflow_estimator tensorflow_gan
tensorflow_hub tensorflow_lattice tensorflow_metadata tensorflow_model_optimization
tensorflow_probability tensorflow_ranking tensorflow_text tensorflow_transform tensorpack termcolor
tf_keras tf_slim tflearn tfx_bsl tifffile tokenizers toml toolz toposort tornado tqdm transformers
trimesh typer typing_extensions ujson unidecode urllib3 wandb werkzeug wget wrapt xgboost xlrd
xmltodict yacs zstandard
"""
# No import brings these, as each takes gigabytes or a compiler, and Estimator code seldom needs it.
_ONLY_IF_DECLARED = frozenset({"horovod", "jax", "mxnet", "pyspark", "ray", "torch", "torchvision"})
# The first package is the one to install, unless the project declares one of the others.
_OTHER_NAMES = {
    "absl": "absl-py",
    "apiclient": "google-api-python-client",
    "attr": "attrs",
    "bert": "bert-tensorflow bert-for-tf2",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless opencv-python opencv-contrib-python"
    " opencv-contrib-python-headless",
    "dateutil": "python-dateutil",
    "dopamine": "dopamine-rl",
    "dotenv": "python-dotenv",
    "ffmpeg": "ffmpeg-python python-ffmpeg",
    "gflags": "python-gflags",
    "gin": "gin-config",
    "git": "gitpython",
    "google.auth": "google-auth",
    "google.cloud.bigquery": "google-cloud-bigquery",
    "google.cloud.storage": "google-cloud-storage",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "hypertune": "cloudml-hypertune",
    "imblearn": "imbalanced-learn",
    "IPython": "ipython",
    "Levenshtein": "levenshtein python-levenshtein",
    "mpl_toolkits": "matplotlib",
    "past": "future",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "png": "pypng",
    "progressbar": "progressbar2 progressbar progressbar33",
    "pylab": "matplotlib",
    "ruamel.yaml": "ruamel-yaml",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "skvideo": "sk-video scikit-video",
    "sonnet": "dm-sonnet",
    "tensorflow_serving": "tensorflow-serving-api",
    "tree": "dm-tree",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
FROM_CONDA = {
    "matplotlib-base": "matplotlib",
    "opencv": "opencv-python-headless",
    "py-opencv": "opencv-python-headless",
    "pytables": "tables",
    "pytorch": "torch",
}
"""The packages that conda calls by another name."""

_PACKAGES: dict[str, list[str]] = {name: [canonicalize_name(name)] for name in _SAME_NAME.split()}
_PACKAGES |= {name.lower(): packages.split() for name, packages in _OTHER_NAMES.items()}


def packages_for(module: str) -> list[str]:
    """Returns the known packages that have a module, such as `google.cloud.storage.blob`."""
    parts = module.lower().split(".")
    starts = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((_PACKAGES[start] for start in starts if start in _PACKAGES), [])


def is_known(package: str) -> bool:
    """Returns whether a package's normal name is in one of our tables."""
    if package in _ONLY_IF_DECLARED or package in known.REPLACED or package in known.TESTED:
        return True
    return any(package in packages for packages in _PACKAGES.values())
