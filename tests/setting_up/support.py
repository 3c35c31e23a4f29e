"""Writes projects, and a folder of small packages that serves as uv's only index."""

import io
import sysconfig
import tarfile
import zipfile
from importlib import metadata

from estimator_kit.setting_up import known, own_copy

BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    shutil.copy({0!r}, folder)
    return {0!r}
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def wheel(index, name, version, *requires, files=None, tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    path = index / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, content in (files or {}).items():
            archive.writestr(file, content)
        archive.writestr(f"{stem}.dist-info/METADATA", about(name, version, requires))
        archive.writestr(
            f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        archive.writestr(f"{stem}.dist-info/RECORD", "".join(f"{x},,\n" for x in files or {}))
    return path


def compiled_wheel(index, name, version):
    system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    return wheel(index, name, version, tag=f"py3-none-{system}")


def about(name, version, requires=()):
    fields = [f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\nProvides-Extra: and-cuda"]
    return "\n".join([*fields, *(f"Requires-Dist: {each}" for each in requires), ""])


def source_files(index, name, version, backend=None):
    """Returns the files of a source tree. Its build only hands out a wheel that it holds."""
    built = wheel(index, name, version)
    files = {
        built.name: built.read_bytes(),
        "backend.py": (backend or BACKEND.format(built.name)).encode(),
        "pyproject.toml": BUILD_SYSTEM.encode(),
        "PKG-INFO": about(name, version).encode(),
    }
    built.unlink()
    return files


def sdist(index, name, version, backend=None):
    with tarfile.open(index / f"{name}-{version}.tar.gz", "w:gz") as archive:
        for file, content in source_files(index, name, version, backend).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{file}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def add_what_the_kit_needs(index):
    """Adds empty packages. That of TensorFlow leads to the real ones that the tests run on."""
    kit = own_copy.find()
    real = {"real.pth": f"{metadata.distribution(kit.build).locate_file('')}\n"}
    wheel(index, kit.build, kit.held[kit.build], "keras", "cuda; extra == 'and-cuda'", files=real)
    wheel(index, "keras", metadata.version("keras"))
    for each in kit.requirements:
        releases = [*(x.version for x in metadata.distributions(name=each.name)), "80", "2"]
        # A new virtual environment may come with a setuptools that `setup` finds too old.
        allowed = each.specifier & f">={known.OLDEST.get(each.name, 0)}"
        if each.name != "tensorflow":
            wheel(index, each.name, next(iter(allowed.filter(releases))))
