"""The one error that users see."""


class WcrtError(Exception):
    """Bad input or a failure. The message says what failed, why and what to do; the command exits 2."""
