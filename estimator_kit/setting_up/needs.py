"""Makes one list of the packages to install, from a project's declarations and its imports."""

import dataclasses
import pathlib
import re
import sys
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from estimator_kit.compat.legacy.releases import pins
from estimator_kit.contract.errors import UsageError
from estimator_kit.setting_up import import_names, known, own_copy
from estimator_kit.setting_up.declarations import found
from estimator_kit.setting_up.declarations.found import Declarations, Declared, LeftOut
from estimator_kit.setting_up.imports import Code

_WITH = "--with"
_LOCK_FILES = ("Pipfile.lock", "poetry.lock", "uv.lock")
# No package has these: they are ours, Python 2's, or were dropped from Python 3.
_NO_PACKAGE = """
BaseHTTPServer ConfigParser HTMLParser Queue SimpleHTTPServer SocketServer StringIO Tkinter
__builtin__ cPickle cStringIO cgi commands copy_reg distutils estimator_kit httplib imghdr imp
input_fns model_fns pipes thread urllib2 urlparse
"""


@dataclasses.dataclass(frozen=True)
class Need:
    """One package to install."""

    name: str
    asked: str
    """What the project has written, such as `sklearn==0.0` or `import yaml`."""
    place: str
    versions: SpecifierSet = dataclasses.field(default_factory=SpecifierSet)
    extras: tuple[str, ...] = ()
    url: str | None = None
    note: str = ""
    """What has been changed about it so far, and why."""
    is_imported: bool = False
    """Whether the code imports it. A `pip freeze` also lists what only other packages use."""
    has_failed: bool = False
    """Whether its pinned release has failed to import."""

    @property
    def is_from_user(self) -> bool:
        """Whether the user has named it on the command line."""
        return self.place == _WITH

    def line(self, versions: object = "") -> str:
        """Returns its requirement, with these versions in place of its own."""
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras} @ {self.url}" if self.url else f"{self.name}{extras}{versions}"


@dataclasses.dataclass
class Needs:
    """The packages to install, and what the user is to decide on."""

    by_name: dict[str, Need] = dataclasses.field(default_factory=dict)
    left_out: list[LeftOut] = dataclasses.field(default_factory=list)
    unknown_imports: dict[str, str] = dataclasses.field(default_factory=dict)
    """The first place of each imported module that is not known to be in one of the packages."""


def collect(
    declarations: Declarations, code: Code, extras: Sequence[str], additions: Sequence[str]
) -> Needs:
    """Returns a project's needs. `extras` and `additions` are from `--extra` and `--with`."""
    needs = Needs(left_out=list(declarations.left_out))
    for text in additions:
        need = _need_for(Declared(_read_addition(text), _WITH))
        needs.by_name[need.name] = need
    declared = list(declarations.required)
    for extra in extras:
        if extra not in declarations.extras:
            others = ", ".join(declarations.extras) or "none"
            raise UsageError(f"The project has no extra {extra!r}. It has: {others}.")
        declared += declarations.extras[extra]
    for each in declared:
        _add(_need_for(each), declarations, needs)
    for module, place in code.imported.items():
        _add_for_import(module, place, declarations, code, needs)
    imported = {name for module in code.imported for name in _candidates(module)}
    for name, need in needs.by_name.items():
        if not (need.url or need.is_from_user):
            need = _with_recorded_release(need, declarations)
        needs.by_name[name] = dataclasses.replace(need, is_imported=name in imported)
    return needs


def has_no_package(module: str) -> bool:
    """Returns whether a top-level module is one that nobody needs to install."""
    return module in _NO_PACKAGE.split()


def _read_addition(text: str) -> Requirement:
    requirement = found.parse(text)
    if requirement is None:
        raise UsageError(f"--with takes a requirement, such as 'nltk>=3.5'. It got {text!r}.")
    name = canonicalize_name(requirement.name)
    is_held = known.REPLACED.get(name, name) in ("tensorflow", own_copy.NAME, *known.HELD)
    if is_held and (requirement.specifier or requirement.url or not requirement.extras):
        raise UsageError(
            f"--with cannot change {name}, which stays as estimator-kit has it. For another "
            "TensorFlow, run setup from an environment that has that one."
        )
    return requirement


def _need_for(declared: Declared) -> Need:
    requirement, place = declared
    if declared.name in known.REPLACED:
        name = known.REPLACED[declared.name]
        return Need(name, str(requirement), place, note=f"{name} takes its place")
    extras = tuple(sorted(requirement.extras))
    return Need(
        declared.name, str(requirement), place, requirement.specifier, extras, requirement.url
    )


def _add(need: Need, declarations: Declarations, needs: Needs) -> None:
    """Adds a need, unless it is needless, unsafe, or says no more than an earlier one."""
    earlier = needs.by_name.get(need.name)
    if need.name in (own_copy.NAME, *declarations.own_packages):
        return
    if earlier:
        says_more = (need.versions or need.url) and not (earlier.versions or earlier.url)
        chosen = need if says_more and not earlier.is_from_user else earlier
        extras = tuple(sorted({*earlier.extras, *need.extras}))
        needs.by_name[need.name] = dataclasses.replace(chosen, extras=extras)
    elif reason := _reason_to_leave_out(need, declarations):
        needs.left_out.append(LeftOut(need.asked, need.place, reason))
    else:
        needs.by_name[need.name] = need


def _reason_to_leave_out(need: Need, declarations: Declarations) -> str | None:
    if need.name in known.NEEDLESS:
        return known.NEEDLESS[need.name]
    if need.name in sys.stdlib_module_names:
        return "Python 3 has it built in"
    if declarations.own_index and not (need.url or import_names.is_known(need.name)):
        return (
            f"{declarations.own_index} names another index, and in yours this name may be a "
            "stranger's package"
        )
    return None


def _add_for_import(
    module: str, place: str, declarations: Declarations, code: Code, needs: Needs
) -> None:
    """Adds the package for an import if our table or one of the project's extras names it."""
    top = module.partition(".")[0]
    namespaced = re.match(r"google(\.cloud)?\.\w+", module)
    shown = namespaced[0] if namespaced else top
    packages = import_names.packages_for(module)
    candidates = _candidates(module)
    provided = {*needs.by_name, *declarations.own_packages}
    if has_no_package(top) or not provided.isdisjoint(candidates):
        return
    optional = [x for group in declarations.extras.values() for x in group if x.name in candidates]
    if optional:
        _add(_need_for(optional[0]), declarations, needs)
    elif packages:
        _add(Need(packages[0], f"import {shown}", place), declarations, needs)
    elif top not in code.maybe_own:
        needs.unknown_imports.setdefault(shown, place)


def _candidates(module: str) -> list[str]:
    """Returns the packages that may have a module. Its own name only finds a declared one."""
    return import_names.packages_for(module) or [canonicalize_name(module.partition(".")[0])]


def _with_recorded_release(need: Need, declarations: Declarations) -> Need:
    """Returns a need with the versions that a constraints file or a lock file gives it."""
    for each in declarations.constraints:
        if each.name == need.name:
            versions = need.versions & each.requirement.specifier
            return dataclasses.replace(need, asked=need.line(versions), versions=versions)
    for name in _LOCK_FILES:
        for pin in pins.in_file(need.name, declarations.project / name):
            place = declarations.place(pathlib.Path(pin.file), pin.line)
            asked = need.line(pin.versions)
            return dataclasses.replace(need, asked=asked, place=place, versions=pin.versions)
    return need
