"""Errors whose one-line message is written for the user, who can act on it."""


class RainfrontError(Exception):
    """The command line prints these and exits with 2; the API maps them to a status."""


class InputError(RainfrontError):
    """A file, row, option or setting that cannot be used as it is."""


class TooLargeError(InputError):
    """Input past a stated limit."""


class NotFoundError(RainfrontError):
    """A domain, job, frame or nowcast that does not exist."""


class BusyError(RainfrontError):
    """Too much work is waiting. Nothing was kept, and the same request will do later."""


def quoted(value: object) -> str:
    """A user's text, made fit for a one-line message."""
    return repr(str(value)[:40])
