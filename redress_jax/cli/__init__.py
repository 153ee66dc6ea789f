"""The redress-jax command. Modules here import JAX only once a command runs."""
