"""Runs a Job: picks this process's task and mode, and reports the result."""
