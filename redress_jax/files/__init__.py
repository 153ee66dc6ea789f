"""The files wing: paths and frames become checked arrays, and results are stored safely."""
