"""Reads each kind of table as blocks of Arrow columns."""
