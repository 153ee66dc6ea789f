"""Ranking-based individual fairness for graph models."""
