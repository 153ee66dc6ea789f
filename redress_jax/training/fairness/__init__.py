"""What fairness means for each task: the figure that picks a checkpoint, and how to improve it.

`plus.py` lists the algorithms, and chooses among them.
"""
