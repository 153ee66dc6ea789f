"""Finding people's peers outside jit, under one tie rule.

People who tie for the last places of a list share those places equally. Where a list of fixed
length is needed, it is drawn from them by a lot that favours no row.
"""
