"""Jobs that a step runs side by side."""

import signal
import subprocess
import sys
import threading
from functools import partial

import ralph
from ralph.engine.base_context import FAN_OUT
from tests.support.sandbox import CHECKOUT
from tests.views.runs import Counting, Fake

STUCK = """
import os, signal, time, ralph
from ralph.engine import signals
from tests.views.runs import Counting, Fake

def insist():
    for sent in range(3):
        os.kill(os.getpid(), signal.SIGINT)
        while len(signals._received) == sent:
            time.sleep(0.01)
    time.sleep(3600)

class Stuck(Counting):
    def step(self, ctx):
        ctx.parallel([insist, int])

ralph.run_loop(Stuck(), ralph.Options(agent=Fake(None)))
"""


def test_after_an_error_started_jobs_end_and_no_other_starts():
    together, failing, ended = threading.Barrier(FAN_OUT, timeout=60), [], []

    def job(number):
        if number == 0:
            failing.append(threading.current_thread())
        together.wait()
        if number == 0:
            raise ralph.RalphError("the first job failed")
        failing[0].join()
        ended.append(number)

    class Failing(Counting):
        def step(self, ctx):
            ctx.parallel([partial(job, number) for number in range(2 * FAN_OUT)])

    assert ralph.run_loop(Failing(), ralph.Options(agent=Fake(None))).reason == "the first job failed"
    assert sorted(ended) == list(range(1, FAN_OUT))
    assert not together.broken


def test_a_user_who_insists_with_ctrl_c_does_not_wait_for_the_jobs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    assert subprocess.run([sys.executable, "-c", STUCK], capture_output=True, timeout=240).returncode == -signal.SIGINT
