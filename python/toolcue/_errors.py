"""What can go wrong. The compiled module raises these by name."""


class ToolcueError(Exception):
    """The base of toolcue's exceptions. An argument of the wrong type raises `TypeError` instead."""


class CatalogError(ToolcueError, ValueError):
    """The tools could not be read."""


class LogError(ToolcueError, ValueError):
    """A log, a session or a list of messages could not be read."""


class SettingError(ToolcueError, ValueError):
    """A weight, limit, pin, profile or other setting cannot be used."""


class SignalError(ToolcueError):
    """Your own signal or embedding function raised, or returned something unusable. See `__cause__`."""


class StoreError(ToolcueError, OSError):
    """The store could not be read or written. `errno` is set where the system gave one."""


class StoreFullError(StoreError):
    """The disk or the quota is full. Writing resumes once there is space."""


class StoreBusyError(StoreError):
    """Another writer held the store for longer than `lock_timeout`. Nothing was written."""


class SyncError(ToolcueError):
    """The database could not be reached, or refused a sync. The next one does the rest."""


class ToolcueWarning(UserWarning):
    """Something was skipped or could not be stored, and the work went on."""
