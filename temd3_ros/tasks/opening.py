"""Making each task at most once in a process: a second copy may share the first one's simulator, or fail."""

import sys
from typing import TYPE_CHECKING

from temd3_ros.core.errors import Temd3Error

if TYPE_CHECKING:
    from temd3_ros.tasks.task import Task


class OpenTasks:
    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}

    def __getitem__(self, name: str) -> "Task":
        from temd3_ros.tasks.task import Task  # slow to import, and many commands never need it

        if name not in self._tasks:
            self._tasks[name] = Task(name)
        return self._tasks[name]

    def close(self) -> None:
        """A task that cannot close is worth a note, but must not hide a run's result or its error."""
        while self._tasks:
            try:
                self._tasks.popitem()[1].close()
            except Temd3Error as error:
                print(f"note: {error}", file=sys.stderr)
