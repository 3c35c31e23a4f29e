"""Makes seeded random calls in each numbered folder here, and prints all that they show."""

import errno
import os
import pathlib
import random
import shutil
import stat

HOME = os.getcwd()


def write(path, mode):
    with open(path, mode) as file:
        file.write(f"{mode}{random.randrange(100)}")
        return file.name == path


def through_a_descriptor(path):
    descriptor = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
    try:
        os.unlink(os.path.basename(path), dir_fd=descriptor)
    finally:
        os.close(descriptor)


def described(path):
    details = os.lstat(path)
    is_folder = stat.S_ISDIR(details.st_mode)
    size = details.st_size if stat.S_ISREG(details.st_mode) else None
    return stat.filemode(details.st_mode)[: 1 if is_folder else None], size


def tree(top):
    return sorted((parent, sorted(a), sorted(b)) for parent, a, b in os.walk(top))


OF_ONE = {
    "write": lambda x: write(x, "w"),
    "append": lambda x: write(x, "a"),
    "update": lambda x: write(x, "r+"),
    "create": lambda x: write(x, "x"),
    "read": lambda x: pathlib.Path(x).read_text(),
    "touch": lambda x: pathlib.Path(x).touch(),
    "truncate": lambda x: os.truncate(x, 1),
    "chmod": lambda x: os.chmod(x, 0o750),
    "mkdir": os.mkdir,
    "makedirs": os.makedirs,
    "remove": os.remove,
    "unlink": lambda x: pathlib.Path(x).unlink(),
    "unlink at": through_a_descriptor,
    "rmdir": os.rmdir,
    "rmtree": lambda x: shutil.rmtree(x, ignore_errors=True),
    "listdir": lambda x: sorted(os.listdir(os.fsencode(x))),
    "scandir": lambda x: sorted((y.path, y.is_dir(), y.is_symlink()) for y in os.scandir(x)),
    "glob": lambda x: sorted(str(y) for y in pathlib.Path(x).glob("*/*")),
    "walk": tree,
    "lstat": described,
    "exists": os.path.exists,
    "readlink": os.readlink,
    "realpath": os.path.realpath,
}
OF_TWO = {
    "rename": os.rename,
    "replace": lambda x, y: pathlib.Path(x).replace(y) and None,
    "symlink": lambda x, y: os.symlink(os.path.abspath(x), y),
    "copy": shutil.copy2,
}


def a_path(folder):
    name = "/".join(random.choices("abcl", k=random.choice([1, 1, 2, 2, 3])))
    return random.choice([name, f"{folder}/{name}", f"../{os.path.basename(folder)}/{name}"])


for seed in sorted(os.listdir(".")):
    random.seed(seed)
    os.chdir(os.path.join(HOME, seed))
    for _ in range(150):
        name = random.choice([*OF_ONE, *OF_TWO])
        paths = [a_path(os.getcwd()) for _ in range(1 if name in OF_ONE else 2)]
        try:
            shown = {**OF_ONE, **OF_TWO}[name](*paths)
        except OSError as error:
            shown = errno.errorcode.get(error.errno), error.filename
        print(seed, name, paths, shown)
    print(tree("."))
