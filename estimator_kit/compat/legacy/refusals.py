"""Stand-ins for what is gone, so that code which only mentions it runs."""

from types import ModuleType
from typing import Any, NoReturn


class Removed(Exception):
    """Something was used that is gone from TensorFlow.

    It is of no built-in kind, as the originals catch those and carry on: `dynamic_decode` takes a
    NotImplementedError to mean that its beams need no tracing back.
    """


def refusal(what: str) -> type:
    """Returns a stand-in that can be imported and subclassed, but not called."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Removed(
            f"{what} is gone from TensorFlow, and estimator-kit has nothing in its place. "
            "Code that uses it needs TensorFlow 1.15."
        )

    return type("Removed", (), {"__new__": refuse, "__doc__": f"{what}, which is gone."})


class GoneModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return refusal(f"{self.__name__}.{name}")
