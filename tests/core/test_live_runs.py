"""`stop`, `note` and `status --follow`, when no run is named."""

from tests.support.sandbox import wait_for


def held(box, *subject):
    """A live drill, which waits in its first call until the gate exists."""
    before = len(box.calls())
    agent = box.agent(f"import time\nwhile not os.path.exists('{box.root}/gate'): time.sleep(0.01)")
    process = box.start("drill", *subject, "--agent", agent, "--answers", 1, "--max-rounds", 2, "--json")
    wait_for(lambda: len(box.calls()) > before)
    return process, box.latest.name


def test_the_live_run_goes_before_a_newer_one(box):
    process, live = held(box, "why?")
    box.ralph("fork", "--at", 0)
    named = box.ralph("stop", "latest")
    assert "nothing to stop" in named.out and f"stop {live}" in named.err
    assert "A note needs" in box.ralph("note", live, code=2).err
    assert live in box.ralph("note", "Look at the cache.").out
    follower = box.start("status", "--follow")
    assert live in follower.stderr.readline().decode()
    assert f"Run {live} will stop" in box.ralph("stop").out
    (box.root / "gate").touch()
    assert box.finish(process, code=130).json["rounds"] == 1
    assert "stopped" in box.finish(follower, code=0).out


def test_no_live_run_is_passed_over_in_silence(box):
    box.write("claims", "a\nb\n")
    batch, member = held(box, "--claims", "claims", "--jobs", 1)
    batch_id = next(box.home.glob("runs/*/batch.json")).parent.name
    first, first_id = held(box, "why?")
    second, second_id = held(box, "why else?")
    result = box.ralph("stop", "--now")
    assert second_id in result.out and f"stop {first_id} --now" in result.err and f"stop {batch_id} --now" in result.err
    box.finish(second, code=130)

    refusal = box.ralph("stop", code=2).err
    assert first_id in refusal and batch_id in refusal and member not in refusal
    assert first_id in box.ralph("note", "A hint.", code=2).err
    assert not box.ralph("stop", first_id, "--now").err
    box.finish(first, code=130)
    assert f"Batch {batch_id}" in box.ralph("stop", "--now").out
    box.finish(batch, code=130)
