"""Kernels that take the ordinary rows of a large file or a backlog to the model, with no dicts.

They decide nothing. A line or a batch that they are not sure of goes to the plain readers, which
hold the rules and make every warning and error.
"""
