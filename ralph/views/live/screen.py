"""The terminal: finished rounds scroll away above a frame that is redrawn in place."""

import contextlib
import time
from collections.abc import Sequence

import rich.live
from rich.console import Console, Group
from rich.text import Text

from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.store.records import Event
from ralph.views.live.frame import Scene, frame, round_line
from ralph.views.live.rows import Board, Message, read_board


class Screen:
    """It reads the run folder alone, so it serves the running ralph and `status --follow` alike."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._limits = folder.current().limits
        self._board, self._board_round = Board(), -1
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._live = rich.live.Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        self._console.show_cursor()  # a ralph that is killed or suspended could not bring it back

    def draw(self, news: Sequence[Event | Message]) -> None:
        """Print what has happened since the last frame, and the next frame below it."""
        width, height = self._console.size
        with contextlib.suppress(RalphError, OSError):  # a run folder that was deleted keeps its last frame
            if scene := self._scene():
                self._live.update(Group(*frame(scene, width - 1, height)))
        if news:
            self._print(news)
        else:
            self._live.refresh()

    def close(self, news: Sequence[Event | Message]) -> None:
        self._live.update(Text())
        self._print(news)
        self._live.stop()
        self._console.line()

    def _print(self, news: Sequence[Event | Message]) -> None:
        lines = [
            Text(item.text, "yellow" if item.warning else "")
            if isinstance(item, Message)
            else round_line(item, self._console.width - 1)
            for item in news
        ]
        if lines:
            self._console.print(Group(*lines))

    def _scene(self) -> Scene | None:
        live = self._folder.live()
        if live is None:
            return None
        if live.round != self._board_round and (board := read_board(self._folder)):
            self._board, self._board_round = board, live.round
        stopping = bool(self._folder.stop_request())
        return Scene(self._folder.info.loop, self._board, self._limits, live, time.time(), stopping)
