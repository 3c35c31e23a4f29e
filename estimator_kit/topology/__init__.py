"""The machines of a job and their addresses."""
