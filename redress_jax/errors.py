"""Errors that the user can act on. The command line prints them without a traceback."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause and the likely fix."""


class TrainingError(RuntimeError):
    """Training cannot go on, for instance because the loss is no longer a number."""
