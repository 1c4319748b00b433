"""Reads `/maf` commands as people type them, and keeps what a reader cannot see out of prompts."""

import html
import re
from dataclasses import dataclass, field

from maf_ci.core.text import backticks_around, printable

_COMMAND = re.compile(r" {0,3}/maf(?:[:,]?\s+(\S+)\s*|\s*\Z)", re.IGNORECASE)
# A reply by mail quotes the whole thread below the command.
_QUOTED = re.compile(r" {0,3}>|On .* wrote:\s*$")
_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_QUOTING_TAG = re.compile(r"<(/?)(?:pre|code|blockquote)\b[^<>]*>", re.IGNORECASE)
_CODE_SPAN = r"(?<!`)`[^`\n]+`(?!`)"
_HIDDEN = re.compile(
    rf"""
      (?P<code>{_CODE_SPAN})
    | <!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z) | <!\[CDATA\[.*?(?:\]\]>|\Z)
    | (?P<kept><[a-z][a-z0-9-]*)\s[^<>=]*=(?:"[^"<]*"|'[^'<]*'|[^<>"'])*+(?P<close>>)   # a tag's attributes
    | (?P<image>!\[)[^\[\]]*(?P<shut>\])                                                # an image's alt text
    | (?P<link>\]\([^\s()\]]*)\s+(?:"[^"]*"|'[^']*')\s*(?P<end>\))                      # a link's title
    | ^[ ]{{0,3}}\[[^\[\]\n]+\]:[^\n]*                                                  # a link's definition
    """,
    re.DOTALL | re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_QUESTION_WORDS = ("why", "what", "how", "where", "when", "which", "who", "is", "are", "does", "should", "explain")
_QUESTION_MARK = re.compile(r"\?(?![\w=.])")
_JOINERS = re.compile("[\u200c\u200d\ufe00-\ufe0e\U000e0100-\U000e01ef]")


@dataclass(frozen=True)
class Command:
    """A verb, and the text that follows it."""

    verb: str
    argument: str = ""
    typed: str = field(default="", compare=False)
    """The verb and the argument, as they were written."""

    @property
    def reads_as_question(self) -> bool:
        """For words that name no command. One word alone is more likely a command that was mistyped."""
        opening = self.typed.partition("\n\n")[0]
        has_mark = bool(self.argument and _QUESTION_MARK.search(opening)) or "\uff1f" in opening
        return has_mark or re.split(r"\W", self.verb)[0] in _QUESTION_WORDS


def parse_command(body: str) -> Command | None:
    """The first command that starts a line outside quotes and code. The rest, unquoted, is its argument."""
    lines = _by_fence(visible(body))
    quoting_tags, in_quote = 0, False
    for index, (line, fenced) in enumerate(lines):
        # A line straight after a quoted one is still part of the quote.
        in_quote = not fenced and bool(line.strip()) and (in_quote or line.lstrip().startswith(">"))
        if fenced:
            continue
        if not (in_quote or quoting_tags) and _COMMAND.match(line):
            text = "\n".join(line for line, fenced in lines[index:] if fenced or not _QUOTED.match(line))
            found = _COMMAND.match(text)
            assert found is not None
            verb = (found[1] or "help").lower().rstrip(".,:;!")
            return Command(verb, text[found.end() :].strip(), text[found.start(1) :].strip() if found[1] else "")
        for closing in _QUOTING_TAG.findall(re.sub(_CODE_SPAN, "", line)):
            quoting_tags = max(quoting_tags + (-1 if closing else 1), 0)
    return None


def visible(markdown: str) -> str:
    """Without the markup that GitHub does not show. Code is shown whole, so it is kept whole."""
    runs: list[tuple[bool, list[str]]] = []
    for line, fenced in _by_fence(_printable(markdown)):
        if not runs or runs[-1][0] != fenced:
            runs.append((fenced, []))
        runs[-1][1].append(line)
    return "\n".join("\n".join(lines) if fenced else _without_hidden("\n".join(lines)) for fenced, lines in runs)


def with_fences_closed(markdown: str) -> str:
    """A block that its writer left open, or that was cut short, would swallow whatever follows it."""
    for ending in ("", f"\n{backticks_around(markdown, 3)}", f"\n{'~' * 10}"):
        _, is_fenced = _by_fence(f"{markdown}{ending}\n")[-1]
        if not is_fenced:
            return markdown + ending
    return markdown


def _without_hidden(prose: str) -> str:
    shown = _HIDDEN.sub(lambda found: "".join(filter(None, found.groups())), prose)
    return re.sub(r"&#\w{1,8};", lambda entity: entity[0] if _printable(html.unescape(entity[0])) else "", shown)


def _printable(text: str) -> str:
    return _JOINERS.sub("", printable(text))


def _by_fence(text: str) -> list[tuple[str, bool]]:
    """Each line, with whether it belongs to a fenced block. A fence inside an HTML comment opens none."""
    lines, fence, commented = [], "", False
    for line in text.split("\n"):
        opening = None if fence or commented else _FENCE.match(line)
        lines.append((line, bool(fence or opening)))
        if opening:
            fence = opening[1]
        elif fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif markers := re.findall("<!--|-->", re.sub(_CODE_SPAN, "", line)):
            commented = markers[-1] == "<!--"
    return lines
