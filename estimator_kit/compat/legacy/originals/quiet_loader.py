"""A loader for published code that was written for an older Python."""

import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any


class QuietLoader(SourceFileLoader):
    """Compiles without warnings, such as of escapes in docstrings, which users cannot mend."""

    def source_to_code(self, *args: Any, **kwargs: Any) -> CodeType:  # type: ignore[override]
        """Compiles a module's source."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return super().source_to_code(*args, **kwargs)
