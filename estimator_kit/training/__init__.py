"""The driver: trains, evaluates and reports."""
