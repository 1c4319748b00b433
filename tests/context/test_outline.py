import argparse
import textwrap
from pathlib import Path

import pytest

from maf_ci.context.blocks import MAX_BLOCK_LINES
from maf_ci.context.outline import Outline

PYTHON = '''\
import os
import re

LIMIT = 3


# Why it is cached.
@cache
def load(path):
    """Loads.

    At length.
    """
    return os.stat(path)


class Store(Base):
    def get(self):
        return 1
'''


def shape(outline):
    return [(block.start, block.end, block.kind, block.name, block.defines) for block in outline.blocks]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_python_is_cut_at_its_definitions(newline):
    assert shape(Outline("a.py", PYTHON.replace("\n", newline))) == [
        (1, 2, "imports", "", ()),
        (3, 4, "data", "", ("LIMIT",)),
        (5, 14, "code", "load", ("load",)),
        (15, 17, "data", "Store", ("Store",)),
        (18, 19, "code", "Store.get", ("get",)),
    ]


def test_a_long_docstring_is_left_out_and_says_so():
    outline = Outline("a.py", PYTHON)
    assert "At length." in outline.text(outline.at(14), docstring=True)
    assert outline.text(outline.at(14)).endswith(
        '"""Loads.\n[docstring to line 13 not shown]\n    return os.stat(path)'
    )


@pytest.mark.parametrize("module", [argparse, textwrap])
@pytest.mark.parametrize("name", ["a.py", "a.rb"])
def test_blocks_are_short_and_cover_every_line_once(module, name):
    outline = Outline(name, Path(module.__file__).read_text())
    covered = [line for block in outline.blocks for line in range(block.start, block.end + 1)]
    assert covered == list(range(1, len(outline.lines) + 1))
    code = [block for block in outline.blocks if block.kind == "code"]
    assert max(outline.text(block).count("\n") for block in code) <= 2 * MAX_BLOCK_LINES


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("a.js", "export async function total(items) {"),
        ("a.ts", "export const total = (items: Item[]) => {"),
        ("a.js", "  total(items) {"),
        ("a.go", "func (c *Cart) total() int {"),
        ("a.rs", "pub fn total(items: &[Item]) -> u32 {"),
        ("A.java", "    public static int total(List<Item> items) {"),
        ("broken.py", "def total(items:"),
    ],
)
def test_other_languages_and_broken_python_are_cut_at_definitions(path, header):
    outline = Outline(path, f"one();\ntwo();\n// About it.\n{header}\n        if (items) {{\n        }}\n}}\n")
    assert (outline.at(5).start, outline.at(5).defines) == (3, ("total",))


@pytest.mark.parametrize("text", ["class A: x = 1", "a = 1; import b; c = 2", "def f(): pass", "# only a comment"])
def test_statements_that_share_a_line_are_shown_once(text):
    outline = Outline("a.py", text)
    assert [outline.text(block) for block in outline.blocks] == [text]


WRAPPED = """\
(function () {
  var pad = require("pad");
  var WIDTH = 8;

  /**
   * Makes a cart.
   * At length.
   */
  function Cart(items) {
    this.items = items;
  }

  Cart.prototype.total = function () {
    return this.items.map(function (item) {
      return item.price;
    });
  };
})();
"""


def test_a_wrapped_javascript_module_is_cut_at_its_functions():
    outline = Outline("a.js", WRAPPED)
    assert shape(outline)[1:] == [
        (2, 2, "imports", "", ()),
        (3, 3, "data", "", ("WIDTH",)),
        (4, 11, "code", "Cart", ("Cart",)),
        (12, 18, "code", "Cart.total", ("total",)),
    ]
    assert "At length" not in outline.text(outline.at(10))
