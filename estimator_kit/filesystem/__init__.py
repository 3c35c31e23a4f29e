"""Reads and writes files, on a disk or in a bucket.

In reading order:

- `locations` tells where a path leads.
- `files` reads files, and replaces them in one step.
- `state_files` does so for our own JSON files.
- `file_digests` tells whether two copies hold the same.
"""
