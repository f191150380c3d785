import subprocess
from pathlib import Path

import pytest

import ralph
from tests.support.sandbox import summary_of_run

DONE = "<promise>COMPLETE</promise>"
PREAMBLE = f"""
claim() {{ echo '{DONE}'; }}
git() {{ command git -c user.name=A -c user.email=a@example.com "$@"; }}
user() {{ (unset GIT_COMMITTER_NAME; git "$@"); }}
"""


class Shell:
    """An agent that runs a line of shell for each round, the last one from then on. It says what the line prints.

    In a line, `user` is git as the user runs it from another terminal.
    """

    name = "shell"

    def __init__(self, *lines, denied=()):
        self.lines, self.denied, self.prompts = lines, denied, []

    def call(self, request):
        self.prompts.append(request.prompt)
        line = self.lines[min(len(self.prompts), len(self.lines)) - 1]
        preamble = f"n={request.round}{PREAMBLE}"
        done = subprocess.run(
            ["sh", "-ec", f"{preamble}\n{line}"], cwd=request.cwd, input=request.prompt, capture_output=True, text=True
        )
        if done.returncode == 99:
            raise ralph.FatalAgentError("the key was refused")
        assert done.returncode in (0, 98), done.stderr
        return ralph.Reply(done.stdout, denied=self.denied, flaw="failed" if done.returncode else None)


class Project:
    """A repository with one commit, in the test's folder."""

    def __init__(self, box):
        self.box, self.git, self.write = box, box.git, box.write
        self.agent = None

    def init(self, *flags, commit=True):
        self.git("init", "-q", *flags)
        self.write("PROMPT.md", "Make it work.\n")
        self.write("app.txt", "one\n")
        self.write(".gitignore", "*.log\n.env\n")
        if commit:
            self.commit()
        return self

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "start")

    def run(self, *lines, denied=(), prompt=None, **options):
        self.agent = Shell(*lines, denied=denied)
        return ralph.run(prompt, ralph.RunOptions(agent=self.agent, **options))

    def resume(self, *lines, **options):
        self.agent = Shell(*lines)
        return ralph.resume("latest", ralph.RunOptions(agent=self.agent, **options))

    def read(self, name):
        return Path(self.box.cwd, name).read_text()

    def status(self):
        return self.git("status", "--porcelain", "-uall").splitlines()

    def subjects(self):
        return self.git("log", "--format=%s", "--reverse").splitlines()

    def tracked(self):
        return self.git("ls-tree", "-r", "--name-only", "HEAD").splitlines()

    def add_submodule(self):
        self.git("init", "-q", "module")
        self.git("-C", "module", "commit", "-q", "--allow-empty", "-m", "inner")
        self.write(".gitmodules", '[submodule "module"]\npath = module\nurl = ./module\n')
        self.commit()

    def on_main(self, line):
        """Commit to main from another work tree, as a colleague would."""
        return (
            f"(user worktree add -qf {self.box.root}/other main; cd {self.box.root}/other; {line}; user add -A; "
            f"user commit -qm upstream); user worktree remove {self.box.root}/other"
        )

    def merge_as_printed(self):
        self.git("config", "user.name", "A")
        self.git("config", "user.email", "a@example.com")
        command = next(line for line in self.summary().splitlines() if line.startswith("Merge:"))
        return self.box.ralph(*command[command.index(" merge ") :].split())

    def summary(self):
        return summary_of_run(self.box.latest)

    def make_dirty(self):
        """One file of each kind that a user may have lying about."""
        self.write("modified.txt", "old\n")
        self.write("staged.txt", "old\n")
        self.commit()
        self.write("modified.txt", b"mine\r\n")
        self.write("staged.txt", "staged\n")
        self.git("add", "staged.txt")
        self.write("staged.txt", "staged, then edited\n")
        self.write("notes/idea.txt", "untracked\n").chmod(0o600)
        self.write(".env", "ignored\n")

    def users_side(self):
        paths = [self.box.cwd / name for name in ("modified.txt", "staged.txt", "notes/idea.txt", ".env")]
        return [(p.read_bytes(), p.stat().st_mode) for p in paths], self.git("diff", "--cached"), self.status()


@pytest.fixture
def bare(box):
    return Project(box)


@pytest.fixture
def project(box):
    return Project(box).init()
