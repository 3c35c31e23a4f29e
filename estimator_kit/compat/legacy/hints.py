"""Recognizes the errors that legacy code meets today, and names the cure."""

import re
import sys
from typing import Any

from estimator_kit.compat.legacy.python2 import advice as python2_advice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope

_TRACEBACKS = Patch(
    "sys:excepthook", Scope.ENVIRONMENT, "Adds the cure to a traceback, as `run` does"
)
_MISSING_NAME = (
    r"module '(?P<module>(tensorflow|tf_keras|keras)[\w.]*)' has no attribute '(?P<name>\w+)'",
    r"cannot import name '(?P<name>\w+)' from '(?P<module>tensorflow[\w.]*)'",
    r"No module named '(?P<module>tensorflow[\w.]*)\.(?P<name>\w+)'",
)
_OLD_BEHAVIOUR = (
    r"(not compatible with|not supported when) eager execution",
    r"when eager execution is enabled",
    r"The Session graph is empty",
    r"has no attribute 'make_(one_shot|initializable)_iterator'",
    r"unexpected keyword argument '(keep_dims|keep_prob|reduction_indices|dim|squeeze_dims)'",
    r"'int' object has no attribute 'value'",
)

_OLDER_NUMPY = (
    "NumPy has dropped this, and it cannot be restored. The extra `contrib` keeps a NumPy that "
    "has it, as does: pip install 'numpy<2.3'"
)
_CURES = {
    r"is deprecated in the new (TF-)?Keras optimizer|checkpoint from a legacy (TF-)?Keras optimizer"
    r"|optimizer cannot recognize variable|optimizer as an instance of `tf.keras.optimizers.legacy"
    r"|object has no attribute '(get_updates|get_gradients|get_slot|add_slot|_decayed_lr"
    r"|_[gs]et_hyper|_create_all_weights)'": (
        "This worked with Keras's optimizers up to TensorFlow 2.10. If the code was written for "
        "those, name its release, as in --written-for=2.10."
    ),
    r"only 0-dimensional arrays can be converted": _OLDER_NUMPY,
    r"'numpy\.\w+' object has no attribute 'tostring'": _OLDER_NUMPY,
    r"'numpy\.bool_?' object cannot be interpreted as an integer": _OLDER_NUMPY,
    r"module 'numpy' has no attribute '(fv|ipmt|irr|mirr|nper|npv|pmt|ppmt|pv|rate)'": (
        "NumPy's financial functions are now in the package numpy-financial."
    ),
    r"Expected an int, got a boolean": (
        "protobuf 7 refuses a boolean for an integer. Put int() around the value."
    ),
    r"was removed from the ndarray class|ndarray' object has no attribute '(itemset|newbyte|ptp)"
    r"|truth value of an empty array"
    r"|Python integer -?\d+ out of bounds for": (
        "NumPy 1 allowed this. Edit the line, or leave out --numpy2 and ESTIMATOR_KIT_NUMPY2."
    ),
    r"only integers, slices .* are valid indices": (
        "If the index is a list of slices, which NumPy took before 1.23, make it a tuple."
    ),
    r"Cannot find any TPU cores|Please provide a TPU Name"
    r"|No OpKernel was registered to support Op '(\w*TPU\w*|CrossReplicaSum|(In|Out)feed\w+)'": (
        "This needs a TPU. To rehearse on this machine, put --tpu=virtual://8 before the script."
    ),
    r"invalid mode: '[rbt]*U": "Python has dropped the mode U, which is the default. Leave it out.",
    r"inhomogeneous shape": (
        "If the rows are meant to differ in length, pass dtype=object, which NumPy 1 assumed."
    ),
    r"For now (pruning is not supported with multi|only binary classif|only 1 dimension regr)": (
        "The boosted trees are those of TensorFlow 1.15, which learn a single logit. For more, "
        "use TensorFlow Decision Forests."
    ),
    r"global flags not at the start": "Python now wants a flag such as (?i) to come first.",
    r"Element' object has no attribute 'get(children|iterator)'": (
        "Python has dropped these. Use list(element) for getchildren, and iter for getiterator."
    ),
    r"'array\.array' object has no attribute '(to|from)string'": (
        "Python has renamed these methods to tobytes and frombytes."
    ),
    r"No module named 'pkg_resources'": "setuptools has dropped it: pip install 'setuptools<81'",
    r"No module named '(imp|cgi|asyncore|asynchat|audioop|distutils|aifc|chunk|crypt|imghdr|mailcap"
    r"|nntplib|pipes|smtpd|sndhdr|sunau|telnetlib|uu|xdrlib)'": (
        "Python has dropped this module. To get it back: pip install {package}"
    ),
}
_SUCCESSORS = {
    r"contrib\.boosted_trees": "tf.estimator's boosted trees",
    "StatsAggregator|StatsOptions|latency_stats|bytes_produced_stats": "TensorBoard's profiler",
    "graph_transforms": "Grappler, or TFLite's converter",
    "multi_gpu_model": "tf.distribute.MirroredStrategy",
    "export_saved_model|load_from_saved_model": "Model.save and load_model",
    # These were gone by 1.0.
    "(scalar|histogram|image|audio)_summary|merge_(all_summaries|summary)": "tf.summary",
    "SummaryWriter": "tf.summary.FileWriter",
    "batch_matmul": "tf.matmul",
    "mul": "tf.multiply",
    "neg": "tf.negative",
    "pack": "tf.stack",
    "select": "tf.where",
    "sub": "tf.subtract",
    "unpack": "tf.unstack",
}
_PACKAGES = {
    "audioop": "audioop-lts",
    "cgi": "legacy-cgi",
    "distutils": "setuptools",
    "imp": "zombie-imp",
}


def add_to_tracebacks() -> None:
    """Prints the advice below the traceback of an uncaught error, where `run` is not there to."""

    def show(show_traceback: Any, kind: Any, error: BaseException, traceback: Any) -> None:
        show_traceback(kind, error, traceback)
        if hint := advice(error, is_under_run=False):
            print(f"\n{hint}", file=sys.stderr)

    _TRACEBACKS.wrap(show)


def advice(error: BaseException, is_under_run: bool = True) -> str | None:
    """Returns a line to show below an error, or None. Under `run` it names flags, not variables."""
    switch = "Add --python2 before its name" if is_under_run else "Set ESTIMATOR_KIT_PYTHON2=1"
    if hint := python2_advice.for_error(error, switch):
        return hint
    switch = "Add --tf1 before its name" if is_under_run else "Set ESTIMATOR_KIT=tf1"
    if not written_for.is_tf1() and needs_tf1(error):
        return f"This looks like TensorFlow 1.x code. {switch}."
    return cure(str(error))


def cure(message: str) -> str | None:
    """Returns what to do about an error with this message, or None if it is not a known one."""
    for pattern, advice in _CURES.items():
        if match := re.search(pattern, message):
            name = match[match.lastindex or 0]  # Only the advice on a dropped module uses it.
            return advice.format(package=_PACKAGES.get(name, f"standard-{name}"))
    for pattern in _MISSING_NAME:
        if match := re.search(pattern, message):
            return successor(f"{match['module']}.{match['name']}") or None
    return None


def successor(name: str) -> str:
    """Returns advice on what to use for the full name of something that is gone, or ""."""
    for old, new in _SUCCESSORS.items():
        if re.search(rf"\.({old})(\.|$)", name):
            return f"Use {new}."
    return ""


def needs_tf1(error: BaseException) -> bool:
    """Returns whether the error is one that TensorFlow 1.x would not have raised."""
    if "tensorflow" not in sys.modules:
        return False
    for pattern in _MISSING_NAME:
        if match := re.search(pattern, str(error)):
            return _exists_in_1x(match["module"], match["name"])
    return any(re.search(pattern, str(error)) for pattern in _OLD_BEHAVIOUR)


def _exists_in_1x(module: str, name: str) -> bool:
    path = re.sub(r"^([\w.]+\._?v2|tensorflow)(?=\.|$)", "", module)
    # `tf.losses` is `tf.keras.losses` today, and was a module of its own.
    spellings = {f"{path}.{name}", f"{path.removeprefix('.keras')}.{name}"}
    return any(_is_in_compat_v1(spelling.split(".")[1:]) for spelling in spellings)


def _is_in_compat_v1(parts: list[str]) -> bool:
    if parts[0] in ("contrib", "examples"):  # We add these two.
        return True
    found = sys.modules["tensorflow"].compat.v1
    for part in parts:
        found = getattr(found, part, None)
    return found is not None
