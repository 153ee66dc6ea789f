"""Recommendations that are alike for peers, without offering fewer candidates.

A simple ranker gives each person a shortlist (`rankers`, `shortlists`). Each shortlist is then
reordered towards what the person's peers are offered, while an offset for each candidate holds its
exposure (`reordering`). `fitting` chooses the ranker and how far to go, on validation links.

`links` holds and splits the data, `peers` finds who is alike, `figures` measures the lists, and
`blocks` keeps the memory small.
"""
