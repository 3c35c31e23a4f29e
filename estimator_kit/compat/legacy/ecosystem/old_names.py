"""Names that Python and NumPy have dropped since 2019, each supplied when it is first asked for.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing, and
`old_calls` declares its patches.
"""

from __future__ import annotations

import importlib

from estimator_kit.compat import import_hooks
from estimator_kit.compat.legacy import redirect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OF_NUMPY, _OF_PYTHON = (f"{__package__}.removed_from_{name}" for name in ("numpy", "python"))
_NUMPY_MODULES = (
    "arraypad", "arraysetops", "function_base", "histograms", "index_tricks", "nanfunctions",
    "polynomial", "shape_base", "twodim_base", "type_check", "ufunclike", "utils",
)  # fmt: skip


def _from(module: str, names: str) -> dict[str, str]:
    """Takes names with spaces between them, each `old=new` or one that has stayed."""
    pairs = (each.partition("=") for each in names.split())
    return {old: f"{module}:{new or old}" for old, _, new in pairs}


# Each module's lost names, and the `module:name` to give for each.
NAMES = {
    "numpy": {
        **_from("builtins", "bool complex float int object str long=int unicode=str"),
        **_from(
            "numpy",
            "bool8=bool_ bytes0=bytes_ cfloat=complex128 clongfloat=clongdouble "
            "complex_=complex128 float_=float64 int0=intp longcomplex=clongdouble "
            "longfloat=longdouble object0=object_ singlecomplex=complex64 str0=str_ "
            "string_=bytes_ uint0=uintp unicode_=str_ void0=void typeDict=sctypeDict "
            "Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan "
            "alltrue=all cumproduct=cumprod mat=asmatrix mafromtxt=genfromtxt ndfromtxt=genfromtxt "
            "product=prod rank=ndim round_=round row_stack=vstack sometrue=any trapz=trapezoid",
        ),
        **_from(
            "numpy.exceptions",
            "AxisError ComplexWarning ModuleDeprecationWarning RankWarning TooHardError "
            "VisibleDeprecationWarning",
        ),
        **_from("numpy.char", "chararray compare_chararrays"),
        **_from("numpy.lib.array_utils", "byte_bounds"),
        **_from("numpy.lib.npyio", "DataSource"),
        **_from("numpy.rec", "format_parser"),
        **_from("ast", "safe_eval=literal_eval"),
        **_from("pickle", "loads"),
        **{name: f"{name}:" for name in ("math", "sys", "warnings")},
        **_from(
            _OF_NUMPY,
            "NINF NZERO PZERO alen asfarray asscalar cast compat deprecate fastCopyAndTranspose "
            "find_common_type in1d issctype issubclass_ issubsctype maximum_sctype msort nbytes "
            "obj2sctype recfromcsv recfromtxt sctype2char sctypes",
        ),
    },
    "numpy.lib": _from("numpy", "pad") | {name: f"numpy.lib.{name}:" for name in _NUMPY_MODULES},
    "asyncio": _from("types", "coroutine"),
    "collections": _from(
        "collections.abc",
        "AsyncGenerator AsyncIterable AsyncIterator Awaitable ByteString Callable Collection "
        "Container Coroutine Generator Hashable ItemsView Iterable Iterator KeysView Mapping "
        "MappingView MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized "
        "ValuesView",
    ),
    "base64": _from("base64", "decodestring=decodebytes encodestring=encodebytes"),
    "cgi": _from("urllib.parse", "parse_qs parse_qsl") | _from(_OF_PYTHON, "escape"),
    "configparser": _from("configparser", "SafeConfigParser=ConfigParser"),
    "fractions": _from("math", "gcd"),
    "inspect": _from(_OF_PYTHON, "ArgSpec getargspec"),
    "locale": _from("locale", "format=format_string"),
    "platform": _from(_OF_PYTHON, "dist=linux_distribution linux_distribution"),
    "time": _from("time", "clock=process_time"),
    "unittest": _from("unittest", "makeSuite=defaultTestLoader.loadTestsFromTestCase"),
    "PIL.Image": _from("PIL.Image", "ANTIALIAS=LANCZOS CUBIC=BICUBIC LINEAR=BILINEAR"),
}
_restored: list[bool] = []


def restore() -> None:
    if _restored:
        return
    _restored.append(True)
    for module, names in NAMES.items():
        import_hooks.add_names(module, lambda name, names=names: _resolve(names.get(name)))  # type: ignore[misc]
    for name in _NUMPY_MODULES:
        import_hooks.alias(f"numpy.lib.{name}", f"numpy.lib._{name}_impl")
    import_hooks.alias("numpy.linalg.linalg", "numpy.linalg._linalg")
    import_hooks.alias("numpy.fft.helper", "numpy.fft._helper")
    import_hooks.alias("numpy.testing.utils", "numpy.testing")
    redirect.register_star("numpy", _star_import)
    import_hooks.choose_loader("_pb2", _for_generated_code)


def _star_import(numpy: Any) -> object:
    """NumPy 1 left Python's own alone. With NumPy 2's `max`, `max(-3, 0)` would be -3."""
    spared = "abs bool complex float int long max min object pow round str unicode".split()  # noqa: SIM905
    names = {*numpy.__all__, *NAMES["numpy"]} - {*spared, "compat", "sys", "warnings"}
    return type("Names", (), {"__all__": sorted(names), "__getattr__": numpy.__getattribute__})()


def _resolve(target: str | None) -> object:
    if target is None:
        return import_hooks.MISSING
    module, _, path = target.partition(":")
    found = importlib.import_module(module)
    for name in filter(None, path.split(".")):
        found = getattr(found, name)
    return found


def _for_generated_code(loader: object) -> object:
    from estimator_kit.compat.legacy.ecosystem import old_protos

    return old_protos.loader_in_place_of(loader)
