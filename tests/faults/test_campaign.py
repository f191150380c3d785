"""A short slice of the fault campaign. `make test-faults` runs all of it."""

import subprocess
import sys

import pytest

from tests.faults.scenarios import SCENARIOS
from tests.support.sandbox import CHECKOUT


def campaign(*args):
    return subprocess.run(
        [sys.executable, "-m", "tests.faults.campaign", *args], cwd=CHECKOUT, capture_output=True, text=True
    )


@pytest.mark.parametrize("loop", SCENARIOS)
def test_a_killed_run_ends_as_if_left_alone(loop):
    done = campaign("--loop", loop, "--kills", "3")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_reboot_harms_nothing_that_the_user_does_afterwards():
    done = campaign("--loop", "run", "--kills", "3", "--reboots", "1")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_campaign_finds_a_wrong_order_of_writes():
    done = campaign("--loop", "drill", "--reboots", "0", "--break-write-order")
    assert (done.returncode, done.stdout[:7]) == (1, "FAILED:"), done.stdout + done.stderr
