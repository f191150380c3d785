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
_OFTEN_USED = ("ralph.agents.command", "ralph.views.report.as_html", "encodings.unicode_escape")


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


@cache
def _server(settings, templates):
    """One for each set of the variables that Python or an import reads."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_READ_AT_START)}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", __file__, templates], env=env | dict(settings), stdin=pipe, stdout=pipe, text=True
    )


def run_forked(commands, stdin, cwd, env, scratch, timeout, templates):
    """Run the commands at once. Gives the exit code, stdout and stderr of each."""
    server = _server(frozenset(_read_at_start(env).items()), templates)
    outputs = [(scratch / f"stdout-{number}", scratch / f"stderr-{number}") for number in range(len(commands))]
    jobs = [[args, stdin.hex(), cwd, env, timeout, files] for args, files in zip(commands, outputs, strict=True)]
    print(json.dumps(jobs, default=str), file=server.stdin, flush=True)
    codes = json.loads(server.stdout.readline())
    return [(code, out.read_bytes(), err.read_bytes()) for code, (out, err) in zip(codes, outputs, strict=True)]


def _fork(job):
    if (pid := os.fork()) == 0:
        _run(*job)
    return pid


def _pipe_with(data):
    """Its reading end. A process of its own writes, since the data may be more than a pipe holds."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            os.close(reader)
            os.write(writer, data)
        finally:
            os._exit(0)
    os.close(writer)
    return reader


def _run(args, stdin, cwd, env, timeout, outputs):
    from ralph.cli import main

    code = 70
    try:
        for descriptor, path in enumerate([os.devnull, *outputs]):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC), descriptor)
        if stdin:
            os.dup2(_pipe_with(bytes.fromhex(stdin)), 0)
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
    gc.disable()
    from ralph.cli import COMMANDS
    from ralph.registry import LOOPS

    views = [f"{package}.views.{view}" for package in LOOPS.values() for view in ("text", "report")]
    for module in [*(f"ralph.cli.{name}" for name in COMMANDS.values()), *views, *_OFTEN_USED]:
        import_module(module)
    runpy.run_path(str(Path(__file__).with_name("templates.py")))["compile_once"](Path(sys.argv[1]))
    gc.freeze()  # or a child's first collection copies all of this memory
    gc.set_threshold(50_000)
    gc.enable()
    for line in sys.stdin:
        children = [_fork(job) for job in json.loads(line)]
        print([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children], flush=True)


if __name__ == "__main__":
    _serve()
