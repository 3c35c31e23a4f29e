"""Replaces the files in `old` with each library's writer, and prints what its reader then finds."""

import _pyio  # noqa: F401  As dill does. It registers io.FileIO, which must be a class.
import gzip
import importlib
import io
import logging
import multiprocessing
import os
import pickle
import sqlite3
import sys
import tarfile
import tempfile

import h5py
import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import safetensors.numpy
from PIL import Image

OLD = os.path.abspath("old")
NEW = np.arange(4, dtype=np.uint8)

np.save(f"{OLD}/a.npy", NEW)
np.load(f"{OLD}/a.npy", mmap_mode="r+")[0] = 9
NEW.tofile(f"{OLD}/a.bin")
np.savetxt(f"{OLD}/a.txt", NEW)
print(np.load(f"{OLD}/a.npy"), np.fromfile(f"{OLD}/a.bin", np.uint8), np.loadtxt(f"{OLD}/a.txt"))

with io.FileIO(f"{OLD}/a.bin", "a") as file:
    print(file.write(b"new"), file.tell(), isinstance(file, io.FileIO))

for mode in "wa":
    with h5py.File(f"{OLD}/a.h5", mode) as file:
        file[mode] = NEW
with h5py.File(name=f"{OLD}/a.h5", mode="r") as file:
    print(list(file))

pd.DataFrame({"a": NEW}).to_parquet(f"{OLD}/a.parquet")
print(pd.read_parquet(f"{OLD}/a.parquet").shape)
pyarrow.parquet.write_table(pyarrow.table({"b": NEW}), f"{OLD}/a.parquet")
pd.DataFrame({"a": NEW}).to_csv(f"{OLD}/a.csv")
print(pyarrow.parquet.read_table(f"{OLD}/a.parquet").to_pydict(), pd.read_csv(f"{OLD}/a.csv").shape)

pyarrow.feather.write_feather(pyarrow.table({"c": NEW}), f"{OLD}/a.feather")
pyarrow.csv.write_csv(pyarrow.feather.read_table(f"{OLD}/a.feather"), f"{OLD}/a.csv")
safetensors.numpy.save_file({"d": NEW}, f"{OLD}/a.safetensors")
print(pyarrow.csv.read_csv(f"{OLD}/a.csv"), safetensors.numpy.load_file(f"{OLD}/a.safetensors"))

with open(f"{OLD}/a.kept") as file:
    os.fchmod(file.fileno(), 0o600)
print(os.stat(f"{OLD}/a.kept").st_mode, h5py.is_hdf5(f"{OLD}/a.h5"))

Image.fromarray(NEW.reshape(2, 2)).save(f"{OLD}/a.png")
print(Image.open(f"{OLD}/a.png").size)

os.remove(f"{OLD}/a.db")
with sqlite3.connect(f"{OLD}/a.db") as database:
    database.execute("create table a as select 7")
print(sqlite3.connect(f"{OLD}/a.db").execute("select * from a").fetchall())

with gzip.open(f"{OLD}/a.gz", "wb") as file:
    pickle.dump("new", file)
with tempfile.NamedTemporaryFile(dir=OLD) as file, tarfile.open(file.name, "w") as archive:
    archive.add(f"{OLD}/a.gz", "a.log")
    archive.close()
    with tarfile.open(file.name) as written:
        written.extractall(OLD)
with gzip.open(f"{OLD}/a.log") as file:
    print(pickle.load(file))
logging.FileHandler(f"{OLD}/a.log", "w").close()

with open(f"{OLD}/a.py", "w") as file:
    file.write("VALUE = 'new'")
sys.dont_write_bytecode = True
sys.path.append(OLD)
print(importlib.import_module("a").VALUE, importlib.import_module("a").__file__)

with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(os.remove, [f"{OLD}/a.npy", f"{OLD}/a.txt"])
print(sorted(os.listdir(OLD)), os.path.getsize(f"{OLD}/a.log"))
