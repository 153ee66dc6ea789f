"""The package's version, which caches and stored files record."""

__version__ = "0.4.0"
