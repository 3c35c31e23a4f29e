"""Finds the files of a data set, and reads them as bytes or as lines of text.

In reading order:

- `paths` turns what the user wrote into a list of files.
- `versioned_tables` refuses those of a Delta, Iceberg or Hudi table.
- `files` opens one, on a disk or in a bucket, compressed or not.
- `lines` finds a text file's encoding, and reads it by line or by block.
- `fingerprints` makes the digest by which a run knows its data again.
- `splitting` puts each example on one side of `--eval-fraction`.
"""
