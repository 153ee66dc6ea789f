"""Networks, the three tasks, and the procedures that train a network to be useful and fair.

Start with `methods.py`, which puts the procedures of `procedures.py` together. `fairness/` has
the algorithms that `plus` chooses from.
"""
