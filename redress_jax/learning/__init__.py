"""Graphs, backbones, tasks, methods and the one training step."""
