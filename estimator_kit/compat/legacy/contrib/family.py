"""What the catalogue says about one `tf.contrib` subpackage."""

import dataclasses
import functools

from estimator_kit.compat import moved_names


@dataclasses.dataclass(frozen=True)
class Family:
    """One `tf.contrib` subpackage."""

    advice: str = ""
    """Only for a family whose originals cannot run: what to use for a name that is not offered."""
    moved: moved_names.Table = dataclasses.field(default_factory=dict)
    """Where its names are today."""
    slim: tuple[str, ...] = ()
    """The tf-slim modules that supply all further names."""
    instead: dict[str, str] = dataclasses.field(default_factory=dict)
    """What to use for particular names."""
    deep: dict[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    """Source paths that code imports, each with modules that add to the family's names there."""
    keeps_stand_ins: bool = False
    """Whether our own stand-ins are used even where the originals are installed."""
    originals_first: str = ""
    """Names in `moved` whose originals differ, and so come first where they are installed."""

    @functools.cached_property
    def names(self) -> dict[str, str]:
        """The dotted path of what each name stands for, which `modules.resolve` takes."""
        places = moved_names.places(self.moved)
        return {name: ".".join([home, *path]) for name, (home, path) in places.items()}

    @property
    def is_lost(self) -> bool:
        """Whether it offers nothing at all, with or without the originals."""
        return bool(self.advice and not self.names)
