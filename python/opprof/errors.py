"""The errors that opprof raises. Each message names the cause and the way out."""


class OpprofError(Exception):
    """The base of opprof's errors. The command line prints these without a traceback."""


class UsageError(OpprofError, ValueError):
    """A flag, variable, option or argument has a value that opprof cannot use."""


class ProfileFileError(OpprofError, ValueError):
    """A profile cannot be read or written."""
