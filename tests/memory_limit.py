"""Runs code under a real `ulimit -v`, which is set by what the process holds already."""

import contextlib
import pathlib
import resource


def held(kind="RLIMIT_AS"):
    name = {"RLIMIT_AS": "VmSize:", "RLIMIT_DATA": "VmData:"}[kind]
    words = pathlib.Path("/proc/self/status").read_text().split()
    return 1024 * int(words[words.index(name) + 1])


@contextlib.contextmanager
def leaving(mib):
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (held() + (mib << 20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
