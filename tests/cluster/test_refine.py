"""`ralph refine --ray`, end to end."""

import signal

import pytest

from tests.cluster.nodes import free_port
from tests.support.sandbox import is_running, wait_for

pytestmark = pytest.mark.cluster

# Writer N proposes the number 10 - N, and lower is better.
WRITER = 'reply = {"description": f"Try {10 - slot}", "text": f"{10 - slot}\\n"}'


def refine(box, address, script, resources="{}", files=("number.txt",)):
    """`script` runs before the metric prints the number in the file."""
    for name in files:
        box.write(name, "10\n")
    box.write("bench.sh", f'number=$(cat "$1")\n{script}\necho "$number"\n')
    metric = f"{{command: 'sh bench.sh {{file}}', direction: lower, goal: 8, repeats: 1, resources: {resources}}}"
    box.write("c.yaml", f"metric: {metric}\n")
    return ("refine", *files, "--criteria", "c.yaml", "--agent", box.agent(WRITER), "--ray", address, "--json")


def test_a_batch_shares_the_connection_and_asks_for_a_gpu(box, nodes):
    args = refine(box, nodes.address, f"echo $NODE >> {box.root}/nodes", "{GPU: 1}", ("one.txt", "two.txt"))
    result = box.ralph(*args, "--candidates", 2)
    assert [item["result"]["score"] for item in result.json["items"]] == [8, 8]
    assert set((box.root / "nodes").read_text().split()) == {"b"}


def test_what_cannot_work_is_refused_before_a_run_exists(box, nodes):
    assert "4 GPU" in box.ralph(*refine(box, nodes.address, "", "{GPU: 4}"), code=2).err
    closed = refine(box, f"127.0.0.1:{free_port()}", "", files=("one.txt", "two.txt", "three.txt"))
    assert "ralph: Cannot reach a Ray cluster" in box.ralph(*closed, code=2).err
    assert not list(box.home.glob("runs/2*")) and not box.calls()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_no_command_outlives_ralph(box, nodes, number, code):
    pid = box.root / "pid"
    process = box.start(*refine(box, nodes.address, f"sleep 600 & echo $! > {pid}; wait"))
    sleeper = int(wait_for(lambda: pid.exists() and pid.read_text(), 120))
    process.send_signal(number)
    box.finish(process, code)
    wait_for(lambda: not is_running(sleeper), 30)


def test_a_worker_killed_mid_round_costs_nothing(box, nodes):
    """The first reading of the better candidate hangs, and its whole node is killed."""
    hang = f"if [ $number = 8 ] && mkdir {box.root}/once; then echo $NODE > {box.root}/victim; sleep 600; fi"
    process = box.start(*refine(box, nodes.address, hang), "--candidates", 2)
    victim = wait_for(lambda: (box.root / "victim").exists() and (box.root / "victim").read_text().strip(), 120)
    nodes.kill(victim)
    try:
        outcome = box.finish(process, 0).json
    finally:
        nodes.start_worker(victim, *["--num-gpus=1"] * (victim == "b"))
    assert (box.verdicts(), outcome["result"]["score"], outcome["violations"]) == (["KEEP"], 8, {})
    assert (box.cwd / "number.txt").read_text() == "8\n" and len(box.calls()) == 2
