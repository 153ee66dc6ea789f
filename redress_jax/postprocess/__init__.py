"""Fairness after training: the scorecard and bounded moves, which change any model's outputs."""
