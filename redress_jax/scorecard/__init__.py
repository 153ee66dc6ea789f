"""The scorecard wing: a sum of points for each column, as a model or as a layer on another model.

It takes arrays and returns plain data. Its modules fall into four parts:

- What is stored and applied: `columns`, `card`, `layer`, `cap`, and `drift` to check a batch.
- What explains a result: `reasons`, `certificates` and `impact`.
- Which way each column's points may go: `probing` asks a model, `imitation` learns it from scores,
  and `plain` from labels.
- How a card is fitted: `fitting` sets up a `problem` on the `pieces` of a `sample`, `search` hands
  it to the `solver` at rising weights of fairness, and `promises` checks each solution, also on
  `segments`. `shares` turns totals into results that are distributed as the given scores were.
"""
