"""Errors that a user can act on. Each message is one line with the cause and the remedy."""


class StridecastError(Exception):
    """A run cannot go on. The command prints the message, without a traceback."""


class InputError(StridecastError, ValueError):
    """A file, setting or argument is wrong."""


class OutputError(StridecastError, OSError):
    """A result cannot be written."""
