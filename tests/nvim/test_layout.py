"""The plugin's pure parts, in a Neovim with no screen and no server."""

import random
import re

import pynvim
import pytest

from scripts import toolchain

ANSWER = """# A title
Some **bold `code`** and [a link](https://example.invalid/a_b) in snake_case_name, 2 * 3.
- [x] done
  - nested

| Name | Count | What it is for |
| :-- | --: | :-: |
| `a \\| b` | 1 | Quite a long text that has to be wrapped over lines |
| 日本語 | 1000 | short |
after
1. Do:
   ```python
   x = a | b  # *not* prose
   ```
"""


@pytest.fixture(scope="module")
def lua():
    command = toolchain.nvim_command()
    with pynvim.attach("child", argv=[command[0], "--embed", "--headless", *command[1:]]) as nvim:
        yield nvim.exec_lua


def rows_of(lua, pieces, width=40):
    """As a buffer has them, which is told only of the rows that have changed."""
    return lua(
        """local pieces, width = ...
        local markdown, shown = require("pi.markdown").new(width, {}), {}
        for index, piece in ipairs(pieces) do
          local kept = markdown:append(piece, index == #pieces)
          shown = vim.list_extend(vim.list_slice(shown, 1, kept), markdown.rows, kept + 1)
          for line = #shown, 1, -1 do
            if shown[line] and shown[line].waiting_table then
              local before, count, rows = markdown:lay_out(line)
              local start = vim.list_extend(vim.list_slice(shown, 1, before), rows)
              shown = vim.list_extend(start, shown, before + count + 1)
            end
          end
        end
        _G.rows = shown
        return vim.tbl_map(function(row) return row.text end, shown)""",
        pieces,
        width,
    )


def test_markdown_is_drawn_without_its_markers(lua):
    assert rows_of(lua, [ANSWER]) == [
        "A title",
        "Some bold code and a link in snake_case_name, 2 * 3.",
        "☑ done",
        "  • nested",
        "",
        "Name   │ Count │     What it is for",
        "───────┼───────┼────────────────────────",
        "a | b  │     1 │ Quite a long text that",
        "       │       │ has to be wrapped over",
        "       │       │          lines",
        "╌╌╌╌╌╌╌┼╌╌╌╌╌╌╌┼╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌",
        "日本語 │  1000 │          short",
        "after",
        "1. Do:",
        "   python",
        "   x = a | b  # *not* prose",
        "",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_are_the_same_however_the_text_comes_and_give_it_back(lua, seed):
    chance = random.Random(seed)
    parts = [ANSWER, "word é " * 300 + "\n", "|a|b|\n|-|-|\n" + "|1|2|\n" * 90, "*_[`~\\", "``", "\n", "![a]()", "> "]
    text = "".join(chance.choices(parts, k=8)) + "end"
    cuts = sorted(chance.sample(range(1, len(text)), min(200, len(text) - 1)))
    whole = rows_of(lua, [text])
    assert rows_of(lua, [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]) == whole
    assert lua("return require('pi.yank').source_of(rows, 0, math.huge)") == text


@pytest.mark.parametrize("width", [12, 30, 45, 200])
def test_a_table_loses_no_word_and_fits_or_becomes_a_list(lua, width):
    cells = [f"word{number}" * (1 + number % 3) + " more" for number in range(8)]
    rows = rows_of(lua, [f"|{'|'.join(cells[:4])}|\n|-|-|-|-|\n|{'|'.join(cells[4:])}|"], width)
    is_grid = "┼" in rows[1] or "│" in rows[0]
    assert is_grid == (width == 200) or max(map(len, rows)) <= width
    letters = re.sub(r"[^a-z\d]", "", "".join(rows))
    assert sorted(letters) == sorted("".join(cells if is_grid else cells[:4] * 2 + cells[4:]).replace(" ", ""))


def test_a_plugin_that_draws_markdown_finds_no_table_fence_or_link_left_to_draw(lua):
    """render-markdown.nvim draws what Neovim's own parser finds, in the file types that the user has given it."""
    kinds = """local parser, kinds = vim.treesitter.get_string_parser(..., "markdown"), {}
        parser:parse(true)
        parser:for_each_tree(function(tree) table.insert(kinds, tree:root():sexpr()) end)
        return table.concat(kinds)"""
    drawn = {"pipe_table", "fenced_code_block", "inline_link", "atx_heading", "task_list_marker_checked"}
    assert drawn <= set(re.findall(r"\w+", lua(kinds, ANSWER)))
    assert not drawn & set(re.findall(r"\w+", lua(kinds, "\n".join(rows_of(lua, [ANSWER])))))


def test_a_part_of_a_line_is_yanked_with_the_markers_that_are_whole_in_it(lua):
    (row,) = rows_of(lua, ["- a **bold** [link](a.py) z"])

    def yank(text):
        start = row.encode().index(text.encode())
        return lua("return require('pi.yank').source_of(rows, ...)", start + 1, start + len(text.encode()))

    assert list(map(yank, ["bold", "a bold li", "link z", row])) == [
        "bold",
        "a **bold** [li",
        "[link](a.py) z",
        "- a **bold** [link](a.py) z",
    ]


def test_a_word_diff_marks_only_what_differs(lua):
    diff = "return { require('pi.word_diff')(...) }"
    assert lua(diff, ["x = größe(1)"], ["x = size(1)"]) == [[[[4, 11]]], [[[4, 8]]]]
    assert lua(diff, ["one two"], ["something-else"]) == [[], []]


@pytest.mark.parametrize(
    "text",
    [
        "Delete *.o and *.a, src/**/*.py and tests/**/*.py",
        "**kwargs and **opts, count(*), sum(*), _private and _.map",
        "Then:\n\n    h[i](y) + `x` *a*\n    ~~~^^^ here",
    ],
)
def test_what_only_looks_like_markdown_is_drawn_as_it_is(lua, text):
    assert rows_of(lua, [text]) == text.split("\n")


def test_a_fence_in_a_docstring_does_not_end_its_block(lua):
    inner = ["    ```", "h[i](y)", "    ```"]
    assert rows_of(lua, ["\n".join(["```py", *inner, "```", "*end*"])]) == ["py", *inner, "", "end"]
