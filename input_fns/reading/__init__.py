"""Finds the files of a data set, and reads them as bytes or as lines of text."""
