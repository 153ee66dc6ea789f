"""The audit wing: what can be found in any model's outputs, on peers, on groups and on changes.

`findings.examine` does the work on arrays, and `summary.summarise` gives its result as plain data.
`cases` has what is known of single people.
"""
