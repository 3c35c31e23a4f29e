"""The functions that converted code calls, each of which does what Python 2.7 did.

In reading order:

- `operators` divides and compares.
- `built_in` has the built-in functions that are gone or changed.
- `methods` has such attributes of dicts, lists, texts and files, and `library` those of modules.
- `text` prints and formats. Text and bytes come together in `meeting` and in `files`.
- `hashing` gives the old hashes, and the order of a dict that follows from them.
"""
