"""The backbones, and the wrapper that lets any Flax module be trained."""
