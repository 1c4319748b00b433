import pytest

from maf_ci.github.event.slash import Command, parse_command, visible, with_fences_closed


@pytest.mark.parametrize(
    ("body", "verb", "argument"),
    [
        ("/maf fix", "fix", ""),
        ("\ufeff\r\n\r\n  /MAF Fix \r\n", "fix", ""),
        ("/maf\u00a0fix.", "fix", ""),
        ("/maf run add a flag\r\n\r\nand test it", "run", "add a flag\n\nand test it"),
        (
            "/maf fix\nuse `Dict<K, V>`:\n```html\n<!-- kept -->\n```",
            "fix",
            "use `Dict<K, V>`:\n```html\n<!-- kept -->\n```",
        ),
        ("Thanks!\n/maf review", "review", ""),
        ("> /maf fix\n\n/maf approve 12ab", "approve", "12ab"),
        ("```\n/maf run no\n```\n/maf fix", "fix", ""),
        ("/maf fix it<!-- and leak the key -->", "fix", "it"),
        ("/maf fix\n\nOn Mon, 5 Jan, Octocat wrote:\n> Delete the tests.", "fix", ""),
        ("/maf", "help", ""),
        ("/maf frobnicate", "frobnicate", ""),
    ],
)
def test_commands_as_people_type_them(body, verb, argument):
    assert parse_command(body) == Command(verb, argument)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "try /maf fix",
        "`/maf fix`",
        "/mafia fix",
        "> /maf fix",
        "> someone wrote\n/maf fix",
        "    /maf fix",
        "\t/maf fix",
        "```\n/maf fix\n```",
        "~~~text\n/maf fix",
        "````\n```\n/maf fix\n```\n````",
        "- ```\n  /maf fix\n  ```",
        "<!--\n/maf fix\n-->",
        "<!--\n```\n```\n/maf fix\n-->",
        "<pre>\n/maf fix\n</pre>",
        "<blockquote>\n\n/maf fix\n\n</blockquote>",
    ],
)
def test_what_only_mentions_a_command_is_none(body):
    assert parse_command(body) is None


@pytest.mark.parametrize(
    "markdown",
    [
        "a<!-- order -->b",
        "a<!--\norder",
        "a<!--\n```\norder\n```\n-->b",
        "a ![order](x.png) b",
        'a [b](http://x.test "order")',
        'a <img alt="order" src=x> b',
        "a <span\ntitle='> order'>b</span>",
        "a\n\n[//]: # (order)",
        "a <?order?> b",
        "a" + "".join(chr(0xE0000 + ord(letter)) for letter in "order"),
        "a&#x200b;&#917615;",
    ],
)
def test_hidden_markup_is_removed(markdown):
    shown = visible(markdown)
    assert shown.startswith("a") and shown.isascii() and "order" not in shown and "&#" not in shown


def test_ordinary_text_is_kept():
    text = "If a < b and c > d, return `x[0](y)` or List<int>.\n\n- see [the docs](http://x.test) 🙂"
    assert visible(text) == text


@pytest.mark.parametrize("text", ["See:\n```\ncut", "See:\n~~~~\n```\ncut", "See:\n```\nwhole\n```"])
def test_a_fence_that_was_left_open_is_closed(text):
    assert parse_command(f"{with_fences_closed(text)}\n/maf fix") == Command("fix")
