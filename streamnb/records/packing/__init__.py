"""Kernels that take a large file's ordinary rows from bytes to the model, with no dicts between.

They decide nothing. A line that they are not sure of goes to the readers in `files/`, which hold
the rules and make every warning and error.
"""
