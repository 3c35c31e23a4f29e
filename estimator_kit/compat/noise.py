"""Silences TensorFlow's deprecation notices and start-up chatter."""

import contextlib
import functools
import importlib.util
import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator

from estimator_kit.compat import versions
from estimator_kit.compat.patches import Patch, Scope

_LIBRARY_FILE = re.compile(
    r"-packages/(tensorflow\w*|(tf_)?keras|tf_slim|jax)/|/compat/graph_optimizer/"
)
_KERAS_NOTICE = r"(?s)`(tf|layer)\..*deprecated"
_NATIVE_LOG = Patch(
    "$TF_CPP_MIN_LOG_LEVEL", Scope.COMMAND, "Quiets the C++ log, unless `--verbose`"
)
_DEPRECATIONS = Patch(
    "python.util.deprecation:_PRINT_DEPRECATION_WARNINGS",
    Scope.LEGACY,
    "Deprecation notices bury a script's own log",
)
_CUDA_PLUGIN = [
    Patch(
        target,
        Scope.INSTALL,
        "Is silent without NVIDIA's driver, whose lack the extra `gpu-compiler` would complain of",
        on_demand=True,
        since=(2, 20),
    )
    for target in (
        "jax._src.xla_bridge:discover_pjrt_plugins",
        "jaxlib.plugin_support:import_from_plugin",
    )
]
_MODULE_DEPRECATIONS = Patch(
    "python.util.module_wrapper:_PER_MODULE_WARNING_LIMIT",
    Scope.LEGACY,
    "Notices of renamed 1.x names bury a script's own log",
)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hides TensorFlow's own log below errors. Users' lines and a LoggingTensorHook's show."""
    logger = logging.getLogger("tensorflow")
    level = logger.level

    def is_wanted(record: logging.LogRecord) -> bool:
        is_users = not _LIBRARY_FILE.search(record.pathname) or record.funcName == "_log_tensors"
        return is_users or record.levelno >= logging.ERROR

    logger.setLevel(level or logging.INFO)
    logger.addFilter(is_wanted)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=_KERAS_NOTICE)
            warnings.filterwarnings("ignore", module=r"(tensorflow|tf_keras|keras)")
            yield
    finally:
        logger.removeFilter(is_wanted)
        logger.setLevel(level)


@contextlib.contextmanager
def quiet_import() -> Iterator[None]:
    """Silences the import of TensorFlow, whose C++ code prints some lines at any log level."""
    quiet_native_log()
    with _stderr_held_back():
        yield


def quiet_idle_cuda_plugin() -> None:
    """Has JAX load its plugins in silence on a machine that has no NVIDIA GPU, even under WSL."""

    def in_silence(load: Callable[..., object], *args: object, **kwargs: object) -> object:
        with _stderr_held_back():
            return load(*args, **kwargs)

    has_a_gpu = os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg")
    if importlib.util.find_spec("jax_plugins") and not has_a_gpu:
        for patch in _CUDA_PLUGIN:
            patch.on_import(functools.partial(patch.wrap, in_silence))


@contextlib.contextmanager
def _stderr_held_back() -> Iterator[None]:
    """Holds back what is written to stderr, and shows it only if the block fails."""
    sys.stderr.flush()
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
            sys.stderr.flush()
            held.truncate(0)
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)
            held.seek(0)
            sys.stderr.write(held.read().decode(errors="replace"))


def quiet_native_log() -> None:
    """Limits TensorFlow's C++ log to fatal errors. It reads this setting as it loads."""
    _NATIVE_LOG.set("3")


def hide_deprecation_notices() -> None:
    """Turns off, for good, the notices of what TensorFlow and Keras have deprecated or renamed."""
    _DEPRECATIONS.set(False)
    _MODULE_DEPRECATIONS.set(0)
    warnings.filterwarnings("ignore", message=_KERAS_NOTICE)


def flush_first_session_notices() -> None:
    """Runs an empty session, so that its notice falls within `quiet_import`.

    Some releases print a line for a process's first session, whatever the log level.
    """
    import tensorflow as tf

    if (2, 16) < versions.minor(tf.__version__) < (2, 22):
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, use_per_session_threads=True)
        with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
            session.run(tf.no_op())
