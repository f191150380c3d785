"""Progress on stderr: the live view on a terminal, plain lines anywhere else."""

import contextlib
import os
import sys
import threading
import time

from ralph.engine.progress import Progress
from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.store.records import Event
from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import one_line, printable
from ralph.views.live.rows import Message
from ralph.views.text import event_line, flight_state

_ACTIVITY_BURST, _ACTIVITY_EVERY = 10, 10.0
_FIRST_SILENCE, _LONGEST_SILENCE = 15.0, 300.0
_FRAME = 0.125


class PlainProgress(Progress):
    """A line per round, a sample of what the agent does, and a sign of life at growing intervals."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._mutex = threading.RLock()
        self._over = threading.Event()
        self._thread: threading.Thread | None = None
        self._last_line = self._activity_due = time.monotonic()
        self._patience = _FIRST_SILENCE

    def started(self, folder: RunFolder) -> None:
        self.message(f"run {folder.info.id}")
        if not self._quiet and not folder.info.settings.get("interactive"):  # nothing may interrupt a person typing
            self._thread = threading.Thread(target=self._watch, args=(folder,), daemon=True)
            self._thread.start()

    def activity(self, name: str, text: str) -> None:
        now = time.monotonic()
        if self._activity_due - now < _ACTIVITY_BURST * _ACTIVITY_EVERY:
            self._activity_due = max(self._activity_due, now) + _ACTIVITY_EVERY
            self.message(f"  {one_line(text, 160)}")

    def round(self, event: Event) -> None:
        self._patience = _FIRST_SILENCE
        if not self._quiet:
            self._show(event)

    def message(self, text: str, *, warning: bool = False) -> None:
        if warning or not self._quiet:
            self._show(Message(printable(redact(f"warning: {text}" if warning else text)), warning))

    def ended(self) -> None:
        self._over.set()
        if self._thread:
            self._thread.join()

    def _show(self, news: Event | Message) -> None:
        line = news.text if isinstance(news, Message) else printable(redact(event_line(news)))
        with self._mutex, contextlib.suppress(OSError):  # a closed terminal must not end the run
            self._last_line = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def _watch(self, folder: RunFolder) -> None:
        while not self._over.wait(1):
            with contextlib.suppress(OSError):
                if time.monotonic() - self._last_line > self._patience and (line := waiting_line(folder)):
                    self._patience = min(2 * self._patience, _LONGEST_SILENCE)
                    self.message(f"  {line}")


class LiveProgress(PlainProgress):
    """A thread does the drawing, so neither importing rich nor a slow terminal holds up a call."""

    def __init__(self) -> None:
        super().__init__()
        self._news: list[Event | Message] | None = None
        """What waits to be printed. None while lines are printed plainly."""

    def started(self, folder: RunFolder) -> None:
        with self._mutex:
            super().started(folder)
            self._news = [] if self._thread else None

    def activity(self, name: str, text: str) -> None:
        if self._news is None:
            super().activity(name, text)

    def _show(self, news: Event | Message) -> None:
        with self._mutex:
            if self._news is None:
                super()._show(news)
            else:
                self._news.append(news)

    def _take(self, *, last: bool = False) -> list[Event | Message]:
        with self._mutex:
            news, self._news = self._news or [], None if last else []
        return news

    def _watch(self, folder: RunFolder) -> None:
        self._over.wait(_FRAME)  # the first call goes first
        try:
            from ralph.views.live.screen import Screen

            screen = Screen(folder)
            while not self._over.is_set() and _owns_terminal():
                screen.draw(self._take())
                self._over.wait(_FRAME)
            if _owns_terminal():  # else it was sent to the background, and goes on in plain lines
                screen.close(self._take(last=True))
        except (RalphError, OSError):
            pass  # the terminal is gone, and the run goes on
        finally:
            for item in self._take(last=True):
                self._show(item)
        super()._watch(folder)


def choose_progress(*, quiet: bool) -> Progress:
    return LiveProgress() if not quiet and _owns_terminal() else PlainProgress(quiet=quiet)


def _owns_terminal() -> bool:
    """A job in the background must not redraw over the shell's prompt."""
    if not sys.stderr or not sys.stderr.isatty() or os.environ.get("TERM", "dumb") in ("dumb", "unknown", ""):
        return False
    if not sys.stderr.encoding.lower().startswith("utf"):
        return False
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # a terminal, but not one with job control for this process
        return True


def waiting_line(folder: RunFolder) -> str:
    """What a live run is waiting for, if anything."""
    live, now = folder.live(), time.time()
    if not live or not live.flights:
        return ""
    first = min(live.flights, key=lambda flight: (flight.waiting_until is None, flight.since))
    others = f" and {len(live.flights) - 1} more" if len(live.flights) > 1 else ""
    state = flight_state(first, now)
    waited = format_duration(int(max(now - first.since, 0)))
    role = first.name.partition("-")[0]
    return one_line(f"round {live.round}, waiting for {role}{others} ({waited}{state and '; '}{state})", 200)


def follow_run(folder: RunFolder) -> None:
    """Show another process's run until it is no longer live."""
    progress = choose_progress(quiet=False)
    progress.started(folder)
    shown, live = 0, True
    try:
        while live:
            live = folder.is_live()  # before the log is read, so that the last round is not missed
            for event in folder.events()[shown:]:
                progress.round(event)
                shown += 1
            time.sleep(_FRAME if live else 0)
    finally:
        progress.ended()
