"""The cases of experiments/benchmark.py."""
