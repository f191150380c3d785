"""A drill's report: where it came to rest, and the tree with its losing answers, votes and evidence."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from ralph.loops.drill.details import AnswerRecord, Details
from ralph.loops.drill.rules import Verdict
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import Node, NodeId
from ralph.loops.drill.tree_file import TREE, load_tree
from ralph.loops.drill.views import markdown
from ralph.loops.drill.views.findings import Findings
from ralph.loops.drill.views.text import next_question, only_guesses, standing, tags
from ralph.loops.drill.views.tree_layout import TreeRow, lay_out
from ralph.store.records import Event
from ralph.system.text import count, one_line
from ralph.views.flags import Flag
from ralph.views.report.diffs import Line, patch_lines
from ralph.views.report.model import Box, Lead, Report
from ralph.views.report.run_facts import RunFacts
from ralph.views.text import Tone

_LONGEST_STRETCH, _AROUND_A_FOLD = 14, 3


class DrillReport(Report):
    template = "report.html"
    next_question, standing = staticmethod(next_question), staticmethod(standing)

    def __init__(self, run: RunFacts) -> None:
        super().__init__(run)
        self.tree = run.state_file(TREE, load_tree)
        self.places = lay_out(self.tree)
        self.details = run.details(Details)
        self.found = Findings.read(run.folder, self.tree)
        closings = (self.details.get(event.round) for event in run.events if event.verdict == Verdict.BEDROCK)
        self._closed_in = {self.challenged(details): details for details in closings if details}

    @property
    def title(self) -> str:
        return one_line(self.places[0].node.claim, 400)

    def headline(self) -> str:
        bedrocks, left = self.tree.bedrocks(), len(self.tree.open_leaves())
        if not bedrocks:
            depth = max(self.tree.depths.values())
            return f"No bedrock yet, {count(depth, 'level')} down" if depth else "No cause was found"
        guesses = sum(node.is_hypothesis for node in bedrocks)
        found = [count(len(bedrocks) - guesses, "bedrock")] if guesses < len(bedrocks) else []
        found += [f"{guesses} {'hypothesis' if guesses == 1 else 'hypotheses'} to check"] if guesses else []
        return ", ".join([*found, f"{count(left, 'claim')} still open" if left else "nothing left open"])

    def lead(self) -> Lead | None:
        return Lead(self.found.title, self.found.text) if self.found.node and self.run.outcome else None

    def own_flags(self) -> Iterator[Flag]:
        if missing := [node.missing for node in self.tree.open_leaves() if node.missing]:
            yield Flag("warn", "Evidence is missing", "Add it to the files of --context, then resume.", missing)
        if self.found.skipped:
            yield self.found.skipped
        bedrocks = self.tree.bedrocks()
        if guesses := [node.claim for node in bedrocks if node.is_hypothesis]:
            yield Flag(
                "warn", "Hypothesis to check", "The model calls this an observed fact, but no quote backs it.", guesses
            )
        if split := [node for node in bedrocks if node.vote and node.vote.upheld < node.vote.skeptics]:
            yield Flag("warn", "Not every skeptic agreed", items=[f"{node.claim} ({standing(node)})" for node in split])
        causes = [place.node for place in self.places[1:]]
        unbacked = [node.claim for node in causes if node.basis == "conjecture"]
        yield from only_guesses(self.tree, self.run.folder)
        if 0 < len(unbacked) < len(causes):
            title = f"{len(unbacked):,} of {len(causes):,} causes {'is' if len(unbacked) == 1 else 'are'} conjecture"
            yield Flag("warn", title, "No quote backs this, so it is a guess:", unbacked)

    def ends(self) -> list[TreeRow]:
        """Where the drill came to rest: bedrocks first, then open leaves."""
        found = [place for place in self.places if place.node.state == "bedrock" or (place.leaf and place.depth)]
        return sorted(found, key=lambda place: place.node.state != "bedrock")

    def stretches(self) -> Iterator[tuple[bool, list[TreeRow]]]:
        """The tree's rows in order, and whether each stretch is folded: the middle of a long straight chain is."""
        for straight, group in groupby(self.places, lambda place: not place.leaf and not place.forks):
            rows = list(group)
            if straight and len(rows) > _LONGEST_STRETCH:
                yield False, rows[:_AROUND_A_FOLD]
                yield True, rows[_AROUND_A_FOLD:-_AROUND_A_FOLD]
                rows = rows[-_AROUND_A_FOLD:]
            yield False, rows

    def anchor(self, node: Node) -> str:
        """Ids in a hand-edited tree can be any text."""
        return f"claim-{str(node.id).encode(errors='replace').hex()}"

    def bases(self) -> list[tuple[str, int]]:
        return Counter(str(place.node.basis) for place in self.places[1:]).most_common()

    def closing(self, node: Node) -> Details | None:
        """The round in which the skeptics let this claim stand."""
        return self._closed_in.get(node.id) if node.vote else None

    def challenged(self, details: Details) -> NodeId:
        return details.cursor if details.challenged is None else details.challenged

    def changes(self, diff: str | None) -> list[Line]:
        return patch_lines(diff or "", 200)

    def losers(self, details: Details) -> list[AnswerRecord]:
        return [record for index, record in enumerate(details.answers) if index != details.picked]

    def tone(self, place: TreeRow) -> Tone:
        if place.node.state == "bedrock":
            return "warn" if place.node.is_hypothesis else "good"
        return "step" if place.leaf else "plain"

    def proof(self) -> str:
        """What ralph itself saw of the tested fix."""
        settings = self.run.folder.settings(DrillSettings)
        seen = (
            f"ralph ran “{settings.repro}” in a copy of the project. It fails without this change and passes with it."
        )
        return seen + "".join(f" “{command}” passes too." for command in settings.verify)

    def markdown(self) -> str:
        return markdown.markdown(self.tree, self.found, self.proof())

    def boxes(self) -> list[Box]:
        index: dict[NodeId | None, int] = {place.node.id: number for number, place in enumerate(self.places)}
        return [
            Box(
                [place.node.claim, tags(self.tree, place.node).replace(":", ",")],
                self.tone(place),
                index.get(place.node.parent),
            )
            for place in self.places
        ]

    def status(self, event: Event) -> str:
        wasted = event.verdict in (Verdict.SPIN, Verdict.STOP, Verdict.SUPERSEDED, Verdict.UNDO)
        return "discard" if wasted else super().status(event)


report = DrillReport
