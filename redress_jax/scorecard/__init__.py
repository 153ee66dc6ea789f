"""The scorecard wing: a sum of points for each column, as a model or as a layer on another model.

It takes arrays and returns plain data. `card` and `layer` are what is stored and applied, and
`fitting` finds them.
"""
