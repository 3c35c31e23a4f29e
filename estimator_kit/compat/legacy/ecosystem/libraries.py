"""Makes the libraries that were used beside Estimator work with today's neighbours."""

import collections
import functools
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from packaging import version

from estimator_kit.compat import import_hooks, versions
from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_BOOLS = Patch(
    "tensorflow.core.example.feature_pb2:Int64List.__init__",
    Scope.LEGACY,
    "protobuf has stopped taking booleans for integers",
)
_APPENDED_BOOLS = Patch(
    "google._upb._message:RepeatedScalarContainer.append,extend",
    Scope.LEGACY,
    "protobuf 7 has stopped taking booleans in `int64_list.value.append`",
    on_demand=True,
)
_LABELS = Patch(
    "google._upb._message:FieldDescriptor.label",
    Scope.LEGACY,
    "protobuf 7 has dropped it, and `assertProtoEquals` still reads it",
    adds=True,
    on_demand=True,
)
_PANDAS = Patch(
    "estimator.inputs.queues.feeding_functions:_enqueue_data",
    Scope.LEGACY,
    "`pandas_input_fn` and `numpy_input_fn` do not know pandas 3's text columns",
)
_ARRAYS = [
    Patch(
        f"{owner}numpy_input_fn", Scope.LEGACY, "It refuses one of pandas 3's text columns as `x`"
    )
    for owner in ("estimator.inputs.numpy_io:", "tensorflow:compat.v1.estimator.inputs.")
]
_FLAGS = Patch(
    "python.platform.flags:_FlagValuesWrapper.__getattr__",
    Scope.LEGACY,
    "`tf.flags` would refuse the arguments of a notebook's kernel, or of pytest",
)
_PYTEST = Patch(
    "_pytest.outcomes:sys",
    Scope.LEGACY,
    "`pytest.importorskip` would return what is in `sys.modules`, not what `import` gives",
)
_HUB = Patch(
    "tensorflow_hub:__getattr__",
    Scope.LEGACY,
    "Names the release that has `hub.Module`, in the error for one that has not",
    adds=True,
)
_PKG_RESOURCES = Patch(
    "tensorflow_hub:pkg_resources",
    Scope.LEGACY,
    "Gets a stand-in with `parse_version`, as setuptools has dropped that module",
    may_be_absent=True,
    is_applied=lambda: redirect.has_resolver("pkg_resources", "tensorflow_hub"),
)
_OF_HUB_0_15 = """
Module ModuleSpec add_signature attach_image_module_info attach_message create_module_spec
create_module_spec_from_saved_model eval_function_for_module get_expected_image_size
get_num_image_channels image_embedding_column load_module_spec register_module_for_export
sparse_text_embedding_column text_embedding_column LatestModuleExporter ImageModuleInfo
"""


@functools.cache
def restore() -> None:
    """Mends what protobuf, pandas, pytest and setuptools have broken in TensorFlow and Hub."""
    _BOOLS.wrap(_with_integers)
    if versions.minor(versions.installed("protobuf") or "") >= (7, 0):
        _APPENDED_BOOLS.on_import(lambda: _APPENDED_BOOLS.wrap(_add_with_integers))
        _LABELS.on_import(lambda: _LABELS.set(property(_label_of)))
    _PANDAS.wrap(lambda enqueue, data, *args, **more: enqueue(_as_objects(data), *args, **more))
    for patch in _ARRAYS:
        patch.wrap(_with_an_array)
    _FLAGS.wrap(_read_flag)
    _PYTEST.on_import(lambda: _PYTEST.set(View("sys", sys, modules=_Imported(sys.modules))))
    _HUB.add_names(_refuse_what_hub_dropped)
    stand_in = View("pkg_resources", version, parse_version=version.parse)
    redirect.register("pkg_resources", lambda *_: stand_in, "tensorflow_hub")


def _with_integers(initialize: Any, message: Any, /, **fields: Any) -> None:
    values = fields.get("value")
    if values is not None and not (isinstance(values, np.ndarray) and values.dtype.kind in "iu"):
        fields["value"] = [_as_integer(each) for each in values]
    initialize(message, **fields)


def _add_with_integers(add: Any, field: Any, given: Any, /) -> None:
    """Calls a repeated field's `append` or `extend`, and again with integers for booleans."""
    if isinstance(given, Iterator):
        given = list(given)
    length = len(field)
    try:
        add(field, given)
    except TypeError as error:
        if "got a boolean" not in str(error):
            raise
        del field[length:]
        add(field, int(given) if isinstance(given, bool) else [_as_integer(x) for x in given])


def _as_integer(value: Any) -> Any:
    return int(value) if isinstance(value, bool | np.bool_) else value


def _label_of(field: Any) -> int:
    if field.is_repeated:
        return field.LABEL_REPEATED
    return field.LABEL_REQUIRED if field.is_required else field.LABEL_OPTIONAL


def _with_an_array(make: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    return make(x if isinstance(x, dict) else _as_objects(x), *args, **kwargs)


def _as_objects(data: Any) -> Any:
    """Gives text the dtype `object`, which it had before pandas 3."""
    if isinstance(data, collections.OrderedDict):
        return collections.OrderedDict((key, _as_objects(each)) for key, each in data.items())
    if hasattr(data, "columns"):
        data = data.astype({name: object for name, dtype in data.dtypes.items() if _is_text(dtype)})
        return data.set_axis(data.index.astype(object)) if _is_text(data.index.dtype) else data
    return np.asarray(data, object) if _is_text(getattr(data, "dtype", None)) else data


def _is_text(dtype: Any) -> bool:
    return getattr(dtype, "type", None) is str


def _read_flag(read: Any, flags: Any, name: str) -> Any:
    """Reads a flag. Under a notebook or pytest, it first parses only the arguments it knows."""
    is_embedded = "ipykernel" in sys.modules or re.search("kernel_launcher|pytest", sys.argv[0])
    if is_embedded and not flags.is_parsed():
        flags(sys.argv, known_only=True)
    return read(flags, name)


class _Imported(collections.UserDict[str, ModuleType]):
    """`sys.modules` as legacy code's imports show it."""

    def __init__(self, modules: dict[str, ModuleType]) -> None:
        self.data = modules

    def __getitem__(self, name: str) -> ModuleType:
        resolver = redirect.resolver_for(name, {})
        return resolver(name, ()) if resolver else self.data[name]


def _refuse_what_hub_dropped(name: str) -> object:
    if name in _OF_HUB_0_15.split():
        raise AttributeError(
            f"tensorflow-hub {versions.installed('tensorflow-hub')} has no {name}. The last "
            "release with TensorFlow 1's modules and columns is 0.15: "
            "pip install --no-deps tensorflow-hub==0.15.0"
        )
    return import_hooks.MISSING
