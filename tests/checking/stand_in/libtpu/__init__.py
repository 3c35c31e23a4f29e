"""Lets `check` believe that libtpu is installed. sitecustomize.py takes its place."""
