"""A run's branch. Its recorded rounds stay on it, and whatever cannot stay on it is kept under `refs/ralph/<run>/`."""

from collections.abc import Collection, Mapping

from ralph.errors import UsageError
from ralph.system.git import GitError
from ralph.workspace.project.commits import Item
from ralph.workspace.project.repository import Repository
from ralph.workspace.project.snapshot import is_file


class Branch:
    def __init__(self, repo: Repository, run: str, name: str) -> None:
        self.repo, self.run, self.name = repo, run, name
        self._safe_head = ""
        self._safe_staged: Mapping[str, Item] = {}

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def attach(self, tip: str, inputs: Collection[str] = ()) -> None:
        """Check the branch out, making it at `tip` or at HEAD if need be. Git carries uncommitted work across.

        So it does with those of the `inputs` that only the branch tracks, such as a plan that a merge left out.
        """
        repo = self.repo
        there, here = repo.resolve(self.ref), repo.resolve("HEAD")
        if not there and (there := (tip and repo.resolve(tip)) or here):
            repo.move({self.ref: there})
        if tip and not repo.descends(there, tip) and repo.resolve(tip):
            self.keep(tip, "rounds")  # the user rewrote the branch, which is their right
        if there == here:
            self._point_head()
            return
        held, top = repo.commits.items(there, inputs), repo.layout.top
        carried = {p: item for p, item in held.items() if item and is_file(top, p) and not repo.layout.tracks(top / p)}
        try:
            repo.set_index(carried)
            repo.change("switch", "--quiet", "--no-overwrite-ignore", self.name)
        except GitError as error:
            repo.set_index(dict.fromkeys(carried, ""))
            raise UsageError(f"Cannot switch to the run's branch {self.name}. {error}") from None

    def reclaim(self, head: str, found: str, others: Collection[str]) -> None:
        """Put HEAD back on the branch, with all of its history up to `head`. No file changes.

        `others` are the commits that a rebase or the like brought into `found`. They become a merge.
        """
        commits = self.repo.commits
        if self.repo.descends(found, head):
            head = found
        elif found:
            self.keep(found, "rewritten")
            if others:
                head = commits.create(commits.tree(found), head, self.message("merge in place of a rebase"), others)
        if head:
            self.repo.move({self.ref: head})
        self._point_head()

    def rewind(self, head: str, to: str) -> str:
        """Take commits off the branch. No file changes. Returns the ref that keeps them."""
        ref = self.keep(head, "merged")
        self.repo.set_index({path: item for path, (_, item) in self.repo.commits.differing(head, to).items()})
        self.repo.move({self.ref: f"{to} {head}"})
        return ref

    def commit(self, parent: str, tree: str, message: str, *, always: bool = False) -> str:
        """The branch's new tip, which is `parent` if the tree is the same."""
        commits = self.repo.commits
        if tree == commits.tree(parent) and not always:
            return parent
        tip = commits.create(tree, parent, message)
        # The second ref keeps the rounds from `git gc` if an agent deletes the branch.
        refs = {self.ref: f"{tip} {parent or '0' * len(tip)}", f"refs/ralph/{self.run}/last": tip}
        self.repo.move(refs)
        self._safe_head = tip
        return tip

    def keep_from_gc(self, head: str, staged: Mapping[str, Item]) -> None:
        """An agent's `git reset` can leave both to `git gc`, and putting them back needs their content."""
        refs = {f"refs/ralph/{self.run}/start": head} if head not in ("", self._safe_head) else {}
        if staged and staged != self._safe_staged:
            tree = self.repo.commits.tree_with("", staged)
            refs[f"refs/ralph/{self.run}/staged-{tree[:8]}"] = tree
        if refs:
            self.repo.move(refs)
        self._safe_head, self._safe_staged = head, staged

    def shelve(self, parent: str, paths: Collection[str], kind: str) -> tuple[str, str]:
        """Save files in a commit beside the branch. Returns its ref and its id."""
        commits, present = self.repo.commits, [path for path in paths if is_file(self.repo.layout.top, path)]
        tree = commits.tree_with(parent, dict.fromkeys(paths, ""), present)
        commit = commits.create(tree, parent, self.message(f"{kind} attempt"))
        return self.keep(commit, kind), commit

    def empty_root(self) -> str:
        """A commit that stands for a repository which had none."""
        return self.repo.commits.create(self.repo.commits.tree(""), "", self.message("start"))

    def keep(self, commit: str, kind: str) -> str:
        ref = f"refs/ralph/{self.run}/{kind}-{commit[:8]}"
        self.repo.move({ref: commit})
        return ref

    def message(self, subject: str) -> str:
        """For a commit that is no round."""
        return f"{subject}\n\nRalph-Run: {self.run}\n"

    def _point_head(self) -> None:
        self.repo.change("symbolic-ref", "-m", f"ralph: moving to {self.name}", "HEAD", self.ref)
