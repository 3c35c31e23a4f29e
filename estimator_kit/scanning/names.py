"""The types in which `scan` describes imported names, and the places that use them."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from estimator_kit.scanning.findings import Place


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


class Use(NamedTuple):
    """One place that imports, reads or calls a name."""

    place: Place
    meanings: Meanings
    is_guarded: bool
    """Whether the code is prepared for the name to be missing."""
    own_parts: int | None = None
    """How many of the last parts are written here rather than in an alias. None in an import."""
    keywords: tuple[str, ...] = ()

    @property
    def is_import(self) -> bool:
        """Whether it imports the name, rather than reading or calling it."""
        return self.own_parts is None


@dataclasses.dataclass
class Uses:
    """All that one file uses, and what it offers to the files that import it."""

    names: list[Use] = dataclasses.field(default_factory=list)
    on_values: list[Use] = dataclasses.field(default_factory=list)
    """Attributes of values that come from no import. Each is a `Name` with only a member."""
    unbound: list[Use] = dataclasses.field(default_factory=list)
    """Python 2's built-in functions, in the same form."""
    assigned: set[Name] = dataclasses.field(default_factory=set)
    """The attributes that the code itself sets on imported modules."""
    exports: dict[str, Meanings] = dataclasses.field(default_factory=dict)
    """Its global variables."""
    stars: list[str] = dataclasses.field(default_factory=list)
    """The modules from which it imports `*`."""
    is_script: bool = False
    """Whether it tests `__name__`."""
