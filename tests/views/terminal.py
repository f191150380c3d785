"""The real command on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import struct
import termios
import threading

from tests.support.sandbox import wait_for


class Terminal:
    def __init__(self, box, *args, columns=80, env=None):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        env = {"TERM": "xterm", "PYTHONUTF8": "1", "COLUMNS": "", "LINES": ""} | (env or {})
        self.process = box.start(*args, env=env, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
        os.close(slave)
        self._data, self._hung_up = b"", False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        try:
            while not self._hung_up and (chunk := os.read(self._master, 65536)):
                self._data += chunk
        except OSError:
            pass
        os.close(self._master)

    @property
    def raw(self):
        return self._data.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw).replace("\r\n", "\n").replace("\r", "\n")

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern, self.text))

    def type(self, text):
        os.write(self._master, text.encode())

    def hang_up(self):
        self._hung_up = True
        self._reader.join()

    def wait(self):
        code = self.process.wait(120)
        self._reader.join()
        assert "Traceback" not in self.text
        return code
