import random
import re

from maf_ci.core.text import utf16_length
from maf_ci.report.answer import answer_pages
from tests.report.hostile import ATTACK
from tests.report.test_markdown import PARSER, inline_tokens


def link(path, first, last):
    return f"https://own.test/{path}#L{first}-L{last}" if path == "a.py" else ""


def test_lists_code_tables_and_citations_survive():
    answer = (
        "## Cause\n**It subtracts**, at a.py:2 and `a.py:4-6`, not b.py:1.\n\n1. `x: int | None`\n"
        "   ```python\n   if a < b:\n       pass\n   ```\n\n| Key | Value |\n|---|:-:|\n| `a` | b |"
    )
    [page] = answer_pages(answer, link)
    html = PARSER.render(page)
    for expected in (
        "<h4>Cause</h4>",
        "<strong>It subtracts</strong>",
        '<a href="https://own.test/a.py#L2-L2">a.py:2</a> and <a href="https://own.test/a.py#L4-L6">a.py:4-6</a>',
        "not b.py:1.",
        "<li><code>x: int | None</code></li>",
        '<code class="language-python">if a &lt; b:\n    pass\n</code>',
        "<td><code>a</code></td>",
    ):
        assert expected in html


def test_no_answer_mentions_links_or_loads_anything():
    pieces = [*ATTACK.split(), "`", "``", "```", "~~~", "**", "|", "|-|", ":--", "\n", "\n", "\n\n", " ", "- ", "> "]
    pieces += ["!", "a.py:1", "b.py:1", "@", "octocat", "www", ".evil.test", "\\", "    ", "suggestion", "mermaid"]
    pieces += ["`<img src=x>|`", "`<img src=x>`", "[a]: https://evil.test", "(https://evil.test)", "1. "]
    dice = random.Random(1)
    for answer in (ATTACK, *("".join(dice.choices(pieces, k=25)) for _ in range(400))):
        [page] = answer_pages(answer, link)
        assert "<!--" not in page, answer
        for token in (*PARSER.parse(page), *inline_tokens(page)):
            assert token.type != "image" and not token.info.startswith(("suggestion", "mermaid")), answer
            if token.type == "link_open":
                assert token.attrs["href"].startswith("https://own.test/"), answer
            if token.type.startswith("html"):
                assert token.content in ("<code>", "</code>"), answer
            if token.type == "text":
                assert not re.search(r"(?<!\w)@octocat|#12|://|\bwww\.", token.content), answer


def test_a_long_answer_is_whole_and_no_page_is_too_long():
    code = "\n".join(f"code{number} = 0" for number in range(9000))
    prose = " ".join(f"<word{number}>" for number in range(9000))
    pages = answer_pages(f"{prose}\n```\n{code}\n```\nThe end.", link)
    assert all(utf16_length(page) < 62_000 and page.count("```") % 2 == 0 for page in pages)
    whole = "\n".join(pages)
    assert len(re.findall(r"word\d+", whole)) == len(re.findall(r"code\d+ = 0", whole)) == 9000
    assert whole.endswith("The end.")
