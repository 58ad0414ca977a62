"""The exceptions that cross the library's boundary."""


class BucketwireError(Exception):
    """Base of every error whose message is meant for a person."""


class ConfigError(BucketwireError, ValueError):
    """A handler is declared or deployed in a way that cannot work."""


class EventError(BucketwireError, ValueError):
    """A payload is not an event that the handler can take."""


class KeyNotAllowed(BucketwireError, PermissionError):
    """A handler touched a key outside its `writes`, `deletes` or `reads`."""


class DeliveryError(BucketwireError):
    """Raised to Lambda when an event that came without a queue must come again."""


class Reject(BucketwireError):
    """Raise from a handler: do not retry, and dead-letter with this reason."""


class DecodeError(Reject, ValueError):
    """Bytes that are not the records they were said to be. Retrying cannot help."""


class Defer(BucketwireError):
    """Raise from a handler: come back in `seconds`, without using an attempt."""

    def __init__(self, reason: str = "", *, seconds: float = 30) -> None:
        super().__init__(reason)
        self.seconds = seconds


class ObjectChanged(BucketwireError):
    """The object that an event describes was overwritten or, if `gone`, deleted."""

    def __init__(self, message: str, *, gone: bool = False) -> None:
        super().__init__(message)
        self.gone = gone
