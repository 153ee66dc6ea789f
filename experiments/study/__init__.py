"""The plan, records and tables behind docs/results.md."""
