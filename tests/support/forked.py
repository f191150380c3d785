"""Runs ralph's command line in a real process that is forked from one which has imported it already.

Importing takes longer than most commands do. The server that is forked from has one thread and has run no command.
"""

import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "GIT_")


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


@cache
def _server(settings):
    """One for each set of the variables that Python or an import reads."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_READ_AT_START)}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", __file__], env=env | dict(settings), stdin=pipe, stdout=pipe, text=True
    )


def run_forked(args, cwd, env, scratch, timeout):
    """The exit code, stdout and stderr."""
    out, err, server = scratch / "stdout", scratch / "stderr", _server(frozenset(_read_at_start(env).items()))
    print(json.dumps([args, str(cwd), env, timeout, [os.devnull, str(out), str(err)]]), file=server.stdin, flush=True)
    return int(server.stdout.readline()), out.read_bytes(), err.read_bytes()


def _run(args, cwd, env, timeout, streams):
    from ralph.cli import main

    code = 70
    try:
        for descriptor, path in enumerate(streams):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC), descriptor)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv = [import_module("ralph").__path__[0] + "/__main__.py", *args]
        signal.alarm(timeout)
        main()
    except SystemExit as end:
        code = end.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


def _serve():
    from ralph.cli import COMMANDS
    from ralph.registry import LOOPS

    views = [f"{package}.views.{view}" for package in LOOPS.values() for view in ("text", "report")]
    for module in [*(f"ralph.cli.{name}" for name in COMMANDS.values()), *views]:
        import_module(module)
    runpy.run_path(str(Path(__file__).with_name("templates.py")))["compile_once"]()
    gc.freeze()  # or a child's first collection copies all of this memory
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            _run(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
