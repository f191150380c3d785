"""The benchmark's incidents, and the scoring of whole drills."""

from contextlib import closing

import pytest

from benchmarks.incidents.__main__ import misses, score
from benchmarks.incidents.corpus import SETS, incidents, write_corpus
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from tests.drill.players import Player, citing


@pytest.mark.parametrize("which", SETS)
def test_each_cause_is_in_its_file_and_in_other_words(which):
    for incident in incidents(which):
        assert incident.decoy in incident.files
        for cause in incident.causes:
            assert cause.quote in incident.files[cause.path]
            assert cause.claim not in incident.files[cause.path]


def test_causes_are_found_among_the_paperwork(box):
    """A sample, for speed. `python -m benchmarks.incidents` has them all."""
    write_corpus(box.cwd)
    sample = [incident for incident in incidents("tuning") if incident.name in ("builds", "yoyaku")]
    with closing(
        ContextIndex(list_context([f"files/{incident.name}" for incident in sample], box.cwd), box.cwd, lambda: None)
    ) as index:
        assert [misses(index, incident, cited=True) for incident in sample] == [[], []]


def test_a_drill_scores_for_the_causes_that_it_cites(box):
    incident = incidents("tuning")[0]
    for name, text in incident.files.items():
        box.write(incident.path(name), text)
    first, second = incident.causes[:2]
    answers = {
        1: citing(first.path, first.quote, claim=first.claim),
        2: citing(second.path, "not in the file", claim=second.claim),
        3: citing(incident.decoy, incident.files[incident.decoy]),
    }
    outcome = Player(answer=lambda request: answers[request.round]).drill(incident.claim, context="files", max_rounds=3)
    scored = score(incident, outcome)
    names = ("causes found", "root causes found", "decoys cited", "rounds with a false quote")
    assert [scored[name] for name in names] == [1, 0, 1, 1]
