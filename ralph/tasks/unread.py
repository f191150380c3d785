"""Lines of a Markdown plan that look like open tasks, and are no checkboxes."""

import re
from collections.abc import Iterator

from ralph.system.front_matter import front_matter
from ralph.tasks.legends import is_meaning
from ralph.tasks.markdown import BOX, BULLET, CAPTION, VERIFY, Markdown
from ralph.tasks.outline import UNCLOSED
from ralph.tasks.sections import is_task_heading

_INPUT = r"<input (?![^>]{0,200}checked)[^>]{0,200}checkbox[^>]{0,200}>"
_EMPTY = rf"(?:\\?\[\s{{1,3}}\\?\]|[☐□⬜◻🔲]\ufe0f?|［\s*］|【\s*】|{_INPUT})"
_LEAD = rf"[\s>]*+(?:(?:{BULLET}|#{{1,6}})\s*+)"
_HINT = re.compile(r"[\[☐□⬜◻🔲［【⏳🔄🚧]|<input|\( \)|TODO")
_CODE = re.compile(r"`[^`]*+`")
_REWRITE = "Start the line with `- [ ]`"
_NO_BOX = f"it has no checkbox that ralph can read. {_REWRITE}"
_FORMS = {
    rf"(?:\||^(?=.*\|))[\s*-]*+(?:{_EMPTY}|\[\])": "it is in a table. Write it as a line that starts with `- [ ]`",
    rf"^{_LEAD}++\[(?!P\])(?:[^\w\s]|[^\W\d]|(?i:wip|todo|to do|doing|open|pending|blocked|in.progress))\](?=\s)": (
        "ralph does not know its mark. Use `[ ]`, `[x]` or `[~]`"
    ),
    rf"^{_LEAD}*+(?:<\w+>|[^\w\s]{{1,3}}\s?|_){{0,3}}{_EMPTY}|^{_LEAD}++\( \)": _NO_BOX,
    rf"^[\s>]*+{BULLET}\s++[*_]*+(?:[⏳🔄🚧]|TODO[*_]*:)": _NO_BOX,
    rf"^{_LEAD}++(?:(?:\S+ )?\S*[\d:.)][*_]* {_EMPTY}|.*\s{_EMPTY}\s*$)": f"its box is not at the start. {_REWRITE}",
}
_OPEN_FIELD = re.compile(
    r"(?:^[\s-]++|[{,]\s*+)(?:status|state|done|completed?|passes):\s*+[\"']?"
    r"(?:false|no|open|pending|to.?do|not.?started|in.?progress|blocked)\b",
    re.I,
)


def unread_lines(page: Markdown) -> Iterator[tuple[int, str]]:
    """Each with the reason and what to do."""
    front = front_matter("\n".join(page.lines))
    front_lines = front[0].count("\n") if front else 0
    for number, line in enumerate(page.lines):
        if number < front_lines and _OPEN_FIELD.search(line):
            yield number, "it is in the front matter. Move it below that, as a line that starts with `- [ ]`"
        elif page.kinds[number] == UNCLOSED:
            if _is_open_task(page, line):
                yield number, "a code fence or comment above it is not closed. Close it"
        elif line.startswith(("**", "__")) and _is_bare_task(page, number):
            yield number, "it is neither a heading nor a checkbox. Start the line with `###`"
        elif _HINT.search(line) and not page.is_hidden(number) and not (BOX.match(line) or VERIFY.match(line)):
            text = _CODE.sub("code", line[:1000])
            why = next((why for form, why in _FORMS.items() if re.search(form, text)), "")
            if why and not _is_legend(text):
                yield number, why


def _is_open_task(page: Markdown, line: str) -> bool:
    if box := BOX.match(line):
        return page.progress(box[1]) == "open"
    return line.startswith("##") and is_task_heading(line)


def _is_bare_task(page: Markdown, first: int) -> bool:
    """A bold `Task 2: Export` with no checkbox below it."""
    if page.level(first) != CAPTION or not is_task_heading(page.title(first)):
        return False
    for number, _ in page.visible(range(first + 1, len(page.lines))):
        if number in page.boxes:
            return False
        if page.kinds[number] or (page.level(number) and is_task_heading(page.title(number))):
            break
    return True


def _is_legend(text: str) -> bool:
    """It has no words but for what its marks mean."""
    parts = re.split(rf"{_EMPTY}|[⏳🔄🚧]|\[[^\[\]]{{0,12}}\]", text, maxsplit=1)
    return len(parts) == 2 and not re.search(r"[^\W_]", parts[0]) and is_meaning(parts[1].partition("[")[0])
