"""Audit and repair of anybody's outputs."""
