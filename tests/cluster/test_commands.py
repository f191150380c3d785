"""Commands on a real cluster."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph.errors import UsageError
from ralph.protocol import Ending, Halt, Status
from ralph.system import redaction
from ralph.workspace.cluster.client import Cluster, ClusterError
from tests.support.sandbox import is_running, wait_for

pytestmark = pytest.mark.cluster


@pytest.fixture
def run(nodes, box):
    with Cluster(nodes.address) as cluster:
        yield lambda command, **more: cluster.run(command, **{"project": box.cwd, "files": {}, "timeout": 60} | more)


def test_a_command_runs_in_a_private_copy_with_the_candidate_in_place(run, box):
    box.git("init")
    for name in ("draft.md", "checks/one", "checks/two", "ignored.bin", ".ralph/config.yaml"):
        box.write(name, "old\n")
    box.write(".gitignore", "*.bin\n")
    command = "cat draft.md; find . -type f | sort; echo new > checks/one; rm checks/two; echo oops >&2; exit 7"
    done = run(command, files={"draft.md": "café\n".encode()}, watch=["checks", "*.md"])
    assert done.finished.stdout.split() == [
        "café",
        "./.gitignore",
        "./checks/one",
        "./checks/two",
        "./draft.md",
        "oops",
    ]
    assert (done.finished.code, done.changed) == (7, ["checks/one", "checks/two"])
    assert [(box.cwd / name).read_text() for name in ("draft.md", "checks/one", "checks/two")] == ["old\n"] * 3
    box.write("checks/one", "edited\n")
    assert run("cat checks/one").finished.stdout == "edited\n"


def test_a_link_never_lets_a_candidate_reach_the_real_file(run, box):
    outside = box.root / "outside"
    outside.mkdir()
    (outside / "file").write_text("real")
    (box.cwd / "out").symlink_to(outside / "file")
    (box.cwd / "in").symlink_to(box.write("target", "real"))
    (box.cwd / "folder").symlink_to(outside)
    assert run("cat out target folder/file", files={"out": b"1", "in": b"2"}).finished.stdout == "12real"
    with pytest.raises(ClusterError, match="outside the project"):
        run("true", files={"folder/file": b"3"})
    assert (outside / "file").read_text() == (box.cwd / "target").read_text() == "real"


def test_output_is_bounded_and_redacted(run, box, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    redaction.guard()
    box.write("settings", "sk-0123456789abcdef\n")
    finished = run("yes | head -c 5000000; cat settings").finished
    assert finished.clipped and len(finished.stdout) < 1_001_000
    assert finished.stdout.endswith("[redacted:SOME_API_KEY]\n")


def test_resources_and_affinity_choose_the_node(run):
    on_gpu = run("echo $NODE $CUDA_VISIBLE_DEVICES", resources={"gpu": 1})
    assert on_gpu.finished.stdout == "b 0\n"
    assert [run("echo $NODE", node=on_gpu.node).finished.stdout for _ in range(4)] == ["b\n"] * 4
    with pytest.raises(ClusterError, match="has 1 CPU and 2 GPU; the most on any is 2 CPU, 1 GPU"):
        run("true", resources={"GPU": 2})


def test_a_resource_that_no_node_has_can_be_refused_up_front(nodes):
    with Cluster(nodes.address) as one, Cluster(nodes.address) as another:
        one.require({"GPU": 1})
        with pytest.raises(UsageError, match="1 TPU"):
            another.require({"TPU": 1})


def test_commands_overlap_unless_they_are_exclusive(run, box):
    meet = f"cd {box.temp}; mktemp here.XXXXXX; until [ $(ls here.* | wc -l) = 3 ]; do sleep 0.05; done"
    alone = f"mkdir {box.temp}/turn && sleep 0.3 && rmdir {box.temp}/turn"
    with ThreadPoolExecutor() as pool:
        assert all(done.finished.ok for done in pool.map(run, [meet] * 3))
        assert all(done.finished.ok for done in pool.map(lambda _: run(alone, exclusive=True), range(4)))


def test_a_timeout_and_a_stop_end_the_command_with_its_children(run, box):
    assert run("sleep 600", timeout=0.2).finished.timed_out
    pid = box.temp / "pid"

    def check():
        if pid.exists() and pid.read_text():
            raise Halt(Ending(Status.STOPPED, "stopped"))

    with pytest.raises(Halt):
        run(f"sleep 600 & echo $! > {pid}; wait", check=check)
    wait_for(lambda: not is_running(int(pid.read_text())), 10)


def test_a_lost_worker_is_retried_and_is_never_a_result(run, box):
    pids = box.temp / "pids"
    pids.touch()
    # The command's parent is ralph's helper, and that one's is the Ray worker.
    command = f"echo $(ps -o ppid= -p $PPID) $$ >> {pids}; until [ -e {box.temp}/go ]; do sleep 0.05; done; echo 42"

    def kill_attempt(number):
        worker, shell = map(int, wait_for(lambda: pids.read_text().splitlines()[number:])[0].split())
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: not is_running(shell), 10)

    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(run, command)
        for attempt in range(4):
            kill_attempt(attempt)
        with pytest.raises(ClusterError, match="Ray could not run"):
            doomed.result()
        retried = pool.submit(run, command)
        kill_attempt(4)
        (box.temp / "go").touch()
        assert retried.result().finished.stdout == "42\n"


def test_a_worker_watches_by_the_same_glob_rule(run, box):
    for name in ("src/deep/a.py", "lib/conftest.py", "lib/b.py"):
        box.write(name, "old\n")
    done = run("echo new | tee src/deep/a.py lib/conftest.py lib/b.py", watch=["src/*.py", "conftest.py"])
    assert done.changed == ["lib/conftest.py", "src/deep/a.py"]
