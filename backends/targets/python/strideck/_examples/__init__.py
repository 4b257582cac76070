"""Targets that are made from a kernel, its reference and an example call.

`inference` describes them to the engine, and `serve` answers its calls. All of this needs NumPy.
"""
