"""The studies of the verbs and the estimators, which `reproduce.py --study NAME` runs.

Each module has `CASES`, their names; `measure(data, case, seed)`, which gives one record from the
files in the folder `data`; and `table(records)`, which gives Markdown from each case's records.
"""
