"""Runs a graph's steps in a session, for training and evaluation alike."""
