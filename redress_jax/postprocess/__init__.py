"""Fairness after training without labels: a bounded move of any model's outputs."""
