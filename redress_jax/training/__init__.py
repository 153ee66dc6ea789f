"""The one training step and the one loop, with the methods and fairness terms that they run."""
