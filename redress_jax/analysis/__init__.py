"""Findings on anybody's outputs."""
