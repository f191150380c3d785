"""Progress on stderr, as plain lines."""

import contextlib
import sys
import threading
import time

from ralph.engine.progress import Progress
from ralph.store.folder import RunFolder
from ralph.store.records import Event
from ralph.system.redaction import redact
from ralph.system.text import one_line, printable
from ralph.views.text import event_line

_ACTIVITY_EVERY = 0.5


class PlainProgress(Progress):
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._mutex = threading.Lock()
        self._last_activity = 0.0

    def started(self, folder: RunFolder) -> None:
        self.message(f"run {folder.info.id}")

    def activity(self, name: str, text: str) -> None:
        if time.monotonic() - self._last_activity > _ACTIVITY_EVERY:
            self._last_activity = time.monotonic()
            self.message(f"  {one_line(text, 160)}")

    def round(self, event: Event) -> None:
        self.message(event_line(event))

    def message(self, text: str, *, warning: bool = False) -> None:
        if warning or not self._quiet:
            with self._mutex, contextlib.suppress(OSError):  # a closed terminal must not end the run
                print(printable(redact(f"warning: {text}" if warning else text)), file=sys.stderr, flush=True)


def choose_progress(*, quiet: bool) -> Progress:
    return PlainProgress(quiet=quiet)


def follow_run(folder: RunFolder) -> None:
    """Show another process's run until it is no longer live."""
    progress, shown, live = choose_progress(quiet=False), 0, True
    progress.started(folder)
    try:
        while live:
            live = folder.is_live()
            for event in folder.events()[shown:]:
                progress.round(event)
                shown += 1
            time.sleep(0.2 if live else 0)
    finally:
        progress.ended()
