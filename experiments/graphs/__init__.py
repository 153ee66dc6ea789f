"""The studies of `run` on the benchmark graphs: their jobs, records and tables."""
