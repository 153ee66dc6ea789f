"""The scorecard wing: a sum of points for each column, and the fair layer made of it."""
