"""What has to happen when the process forks or ends."""

import atexit
import os

from . import _fleet, _native


def install_hooks() -> None:
    atexit.register(_native.before_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_native.before_fork,
            after_in_parent=_native.after_fork_in_parent,
            after_in_child=_native.after_fork_in_child,
        )
        # `before` hooks run last to first, so routing goes on while a fork waits for the database.
        os.register_at_fork(
            before=_fleet.pause_tasks,
            after_in_parent=_fleet.resume_tasks,
            after_in_child=_fleet.abandon_tasks,
        )
