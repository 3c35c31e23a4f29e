"""Names that Python, NumPy and SciPy have dropped, each supplied when it is first asked for.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing, and
`legacy.declared` enters its patches in the registry.
"""

from __future__ import annotations

from estimator_kit.compat import import_hooks, moved_names
from estimator_kit.compat.legacy import redirect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_REMOVED_FROM_NUMPY = f"{__package__}.removed_from_numpy"
_REMOVED_FROM_PYTHON = f"{__package__}.removed_from_python"
_REMOVED_FROM_SCIPY = f"{__package__}.removed_from_scipy"
_NUMPY_LIB_MODULES = (
    "arraypad", "arraysetops", "function_base", "histograms", "index_tricks", "nanfunctions",
    "polynomial", "shape_base", "twodim_base", "type_check", "ufunclike", "utils",
)  # fmt: skip

_MOVED_MODULES = {
    **{f"numpy.lib.{name}": f"numpy.lib._{name}_impl" for name in _NUMPY_LIB_MODULES},
    "numpy.linalg.linalg": "numpy.linalg._linalg",
    "numpy.fft.helper": "numpy.fft._helper",
    "numpy.testing.utils": "numpy.testing",
    "scipy.misc": "",  # SciPy has announced its removal.
}
MOVED_NAMES: dict[str, moved_names.Table] = {
    "numpy": {
        "builtins": "bool complex float int object str long=int unicode=str",
        "numpy": "bool8=bool_ bytes0=bytes_ cfloat=complex128 clongfloat=clongdouble "
        "complex_=complex128 float_=float64 int0=intp longcomplex=clongdouble "
        "longfloat=longdouble object0=object_ singlecomplex=complex64 str0=str_ "
        "string_=bytes_ uint0=uintp unicode_=str_ void0=void typeDict=sctypeDict "
        "Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan "
        "alltrue=all cumproduct=cumprod mat=asmatrix mafromtxt=genfromtxt ndfromtxt=genfromtxt "
        "product=prod rank=ndim round_=round row_stack=vstack sometrue=any trapz=trapezoid",
        "numpy.exceptions": "AxisError ComplexWarning ModuleDeprecationWarning RankWarning "
        "TooHardError VisibleDeprecationWarning",
        "numpy.char": "chararray compare_chararrays",
        "numpy.lib.array_utils": "byte_bounds",
        "numpy.lib.npyio": "DataSource",
        "numpy.rec": "format_parser",
        "ast": "safe_eval=literal_eval",
        "pickle": "loads",
        "math": "math=.",
        "sys": "sys=.",
        "warnings": "warnings=.",
        _REMOVED_FROM_NUMPY: "NINF NZERO PZERO alen asfarray asscalar cast compat deprecate "
        "fastCopyAndTranspose find_common_type in1d issctype issubclass_ issubsctype "
        "maximum_sctype msort nbytes obj2sctype recfromcsv recfromtxt sctype2char sctypes",
    },
    "numpy.lib": {
        "numpy": "pad",
        **{f"numpy.lib.{name}": f"{name}=." for name in _NUMPY_LIB_MODULES},
    },
    "scipy": {"scipy.misc": "misc=."},
    "scipy.misc": {
        _REMOVED_FROM_SCIPY: "bytescale fromimage imfilter imread imresize imrotate imsave imshow "
        "toimage",
        "scipy.special": "comb factorial factorial2 factorialk logsumexp",
        "scipy.interpolate": "pade",
    },
    "scipy.ndimage": {_REMOVED_FROM_SCIPY: "imread=imread_of_ndimage"},
    "asyncio": {"types": "coroutine"},
    "collections": {
        "collections.abc": "AsyncGenerator AsyncIterable AsyncIterator Awaitable ByteString "
        "Callable Collection Container Coroutine Generator Hashable ItemsView Iterable Iterator "
        "KeysView Mapping MappingView MutableMapping MutableSequence MutableSet Reversible "
        "Sequence Set Sized ValuesView",
    },
    "base64": {"base64": "decodestring=decodebytes encodestring=encodebytes"},
    "cgi": {"urllib.parse": "parse_qs parse_qsl", _REMOVED_FROM_PYTHON: "escape"},
    "configparser": {"configparser": "SafeConfigParser=ConfigParser"},
    "fractions": {"math": "gcd"},
    "inspect": {_REMOVED_FROM_PYTHON: "ArgSpec getargspec"},
    "locale": {"locale": "format=format_string"},
    "platform": {_REMOVED_FROM_PYTHON: "dist=linux_distribution linux_distribution"},
    "time": {"time": "clock=process_time"},
    "unittest": {"unittest": "makeSuite=defaultTestLoader.loadTestsFromTestCase"},
    "PIL.Image": {"PIL.Image": "ANTIALIAS=LANCZOS CUBIC=BICUBIC LINEAR=BILINEAR"},
}
# `from numpy import *` did not bring these. With NumPy 2's `max`, `max(-3, 0)` would be -3.
_NOT_UNDER_STAR = {
    "abs", "bool", "compat", "complex", "float", "int", "long", "max", "min", "object", "pow",
    "round", "str", "sys", "unicode", "warnings",
}  # fmt: skip

_are_restored = False


def restore() -> None:
    """Has the old names, modules and `_pb2.py` files load from now on. It imports none of them."""
    global _are_restored
    if _are_restored:
        return
    _are_restored = True
    for module, table in MOVED_NAMES.items():
        import_hooks.add_names(module, _finder_for(table))
    for old, new in _MOVED_MODULES.items():
        import_hooks.alias(old, new)
    redirect.register_star("numpy", _star_import)
    import_hooks.choose_loader("_pb2", _loader_for_generated_code)


def are_restored() -> bool:
    """Returns whether `restore` has been called."""
    return _are_restored


def lost_by(module: str) -> list[str]:
    """Returns the names that are supplied to a module."""
    return list(moved_names.places(MOVED_NAMES[module]))


def _finder_for(table: moved_names.Table) -> Callable[[str], object]:
    return lambda name: moved_names.find(table, name)


def _star_import(numpy: Any) -> object:
    """Returns an object from which `import *` takes what it took from NumPy 1."""
    names = {*numpy.__all__, *lost_by("numpy")} - _NOT_UNDER_STAR
    return type("Names", (), {"__all__": sorted(names), "__getattr__": numpy.__getattribute__})()


def _loader_for_generated_code(loader: object) -> object:
    from estimator_kit.compat.legacy.ecosystem import old_protos

    return old_protos.loader_in_place_of(loader)
