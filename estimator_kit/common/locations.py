"""Tells where a path leads: to this machine's disk, to its memory or to a bucket."""


def local_path(path: str) -> str | None:
    """Returns the path as the operating system takes it, or None if only TensorFlow can open it."""
    plain = path.removeprefix("file://")
    return None if "://" in plain else plain


def is_on_this_machine(path: str) -> bool:
    """Whether other machines cannot see it. That holds for `ram://` too."""
    return path.startswith("ram://") or local_path(path) is not None
