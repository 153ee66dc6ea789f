"""Finding each node's k nearest others, exactly and without an n x n matrix.

`plain.py` is the search: a product in blocks, and `top_k`. The other files give the same lists
sooner on a CPU, and `choice.py` says when each is used. docs/performance.md has the measurement
that keeps each. All settle ties by the one rule of `lists.py`.
"""
