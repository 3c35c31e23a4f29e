"""The types in which `scan` describes imported names, and the places that use them."""

import dataclasses
import enum
import inspect
from collections.abc import Iterable
from typing import NamedTuple

from estimator_kit.scanning.findings import Place

TOP_LEVEL = ""
"""The part of a file that runs when it is imported."""
MAIN = "__main__"
"""The part under `if __name__ == "__main__"`. The others are functions, classes and methods."""


class Reach(enum.IntEnum):
    """How sure it is that a line runs. Along a chain of calls, the weakest link counts."""

    NEVER = 0
    GUARDED = 1
    """Only after a test, which `scan` cannot evaluate, of a version or of what is installed."""
    POSSIBLE = 2
    CERTAIN = 3


class Name(NamedTuple):
    """What `import module` gives, or `from module import member`, and then its attributes."""

    module: str
    member: str = ""
    attributes: tuple[str, ...] = ()

    @property
    def parts(self) -> list[str]:
        """The full dotted name, split at its dots."""
        member = [self.member] if self.member else []
        return [*self.module.split("."), *member, *self.attributes]

    def plus(self, attributes: Iterable[str]) -> "Name":
        """Returns this name with further attributes at its end."""
        return self._replace(attributes=(*self.attributes, *attributes))


Meanings = tuple[Name, ...]
"""The names that a variable may stand for.

There are several where branches bind it differently, and none where it comes from no import.
"""


class Answer(NamedTuple):
    """What came of looking up one name. The default means that nothing is known of it."""

    error: str = ""
    resolved: int = 0
    """How many of the name's parts came before the error."""
    is_installed: bool = True
    advice: str = ""
    refusal: str = ""
    """Why calling it raises an error here, although it exists."""
    may_be_refused: str = ""
    """Why something that it may call does so."""
    signature: inspect.Signature | None = None
    """What a call takes, if that is known. Each default is None."""
    is_found: bool = False
    """Whether all of it was looked up, and is there."""
    version: str = ""
    """Its value, if it is a library's version."""

    @property
    def exists(self) -> bool | None:
        """Whether the name resolves, or None if that is not known."""
        return False if self.error else self.is_found or None


class Arguments(NamedTuple):
    """The shape of a call."""

    positional: int
    keywords: tuple[str, ...]
    are_all_known: bool
    """Whether the call has no `*` or `**`."""


class Use(NamedTuple):
    """One place that imports, reads or calls a name."""

    place: Place
    meanings: Meanings
    part: str = TOP_LEVEL
    """The part of the file that holds it, such as `main` or `Model.call`."""
    reach: Reach = Reach.CERTAIN
    """How sure it is to run when its part does."""
    is_caught: bool = False
    """Whether a `try` would catch its failure, and carry on."""
    own_parts: int | None = None
    """How many of the last parts are written here rather than in an alias. None in an import."""
    arguments: Arguments | None = None
    """None unless it is a call."""
    base_of: str = ""
    """The part that derives from the name, if it is a class's base."""

    @property
    def is_import(self) -> bool:
        """Whether it imports the name, rather than reading or calling it."""
        return self.own_parts is None

    @property
    def is_guarded(self) -> bool:
        """Whether the code is prepared for the name to be missing."""
        return self.is_caught or self.reach == Reach.GUARDED

    @property
    def keywords(self) -> tuple[str, ...]:
        """The keywords that it passes, if it is a call."""
        return self.arguments.keywords if self.arguments else ()


class Idiom(NamedTuple):
    """A piece of code that parses, and meant something else in Python 2."""

    name: str
    problem: str
    edit: str
    """How to write it for Python 3, as a sentence."""
    is_proof: bool = True
    """Whether it cannot work in Python 3. Otherwise it counts only in a project for Python 2."""
    line: int = 0
    """The line to edit, if that is not the one that fails."""


class Definition(NamedTuple):
    """A function, class or method. Each is a part of its file."""

    is_registered: bool = False
    """Whether a decorator or metaclass may hand it to code that never names it."""
    has_bases: bool = False
    """Whether it is a derived class, whose methods a library may call."""


@dataclasses.dataclass
class Uses:
    """All that one file uses, and what it offers to the files that import it."""

    names: list[Use] = dataclasses.field(default_factory=list)
    on_instances: list[Use] = dataclasses.field(default_factory=list)
    """Calls of methods on what an imported class has made, each named as the class's attribute."""
    on_values: list[Use] = dataclasses.field(default_factory=list)
    """Attributes of values that come from no import. Each is a `Name` with only a member."""
    idioms: list[tuple[Use, Idiom]] = dataclasses.field(default_factory=list)
    stops: list[Use] = dataclasses.field(default_factory=list)
    """The places where the code ends itself because of a version."""
    computed_imports: list[Use] = dataclasses.field(default_factory=list)
    assigned: set[Name] = dataclasses.field(default_factory=set)
    """The attributes that the code itself sets on imported modules."""
    stars: list[str] = dataclasses.field(default_factory=list)
    """The modules from which it imports `*`."""
    definitions: dict[str, Definition] = dataclasses.field(default_factory=dict)
    mentions: dict[str, dict[str, Reach]] = dataclasses.field(default_factory=dict)
    """The words in each part: a variable's `name`, an attribute's `.name`, a string's `'name'`."""
    is_script: bool = False
    """Whether it tests `__name__`."""
    is_python3: bool = False
    """Whether it has syntax that Python 2 lacked."""
