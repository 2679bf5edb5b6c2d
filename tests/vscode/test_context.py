"""pi and VS Code's built-in TypeScript, notebooks, and all that can be attached."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.model import Gate, bash, call, edit

LIBRARY = """export const old: number = 'bad';
/** Adds them. */
export function total(items: number[]) {
  return items.length;
}
"""
USER = 'import { total } from "./library";\nconsole.log("😀 é", total([1]));\n'


def run(code, model, *steps, message="go"):
    model.script(*steps, f"ended {len(model.requests)}")
    marker = f"ended {len(model.requests)}"
    code.send(message)
    expect(code.panel.locator("body")).to_contain_text(marker, timeout=90_000)
    expect(code.button("Stop (Escape)")).to_have_count(0)
    return model.said("tool")[-len(steps) :] if steps else model.said("user")[-1]


@pytest.mark.linux
def test_typescript_s_problems_symbols_and_rename_in_closed_files(sandbox, start_vscode, model):
    for name, text in {"library.ts": LIBRARY, "user.ts": USER, "tsconfig.json": "{}"}.items():
        sandbox.write(name, text)
    sandbox.set_deadlines(check=40)  # On a busy machine, results would come too late for the call.
    # Its watcher tells TypeScript of changes a moment later. This one never does.
    unwatched = {"excludeDirectories": [str(sandbox.project)], "excludeFiles": [str(sandbox.project / "*")]}
    code = start_vscode(settings={"editor.formatOnSave": True, "typescript.tsserver.watchOptions": unwatched})
    code.open_panel()
    at = {"path": "user.ts", "line": 2, "name": "total"}
    asked = [call("symbol", action=action, **at) for action in ("references", "definition", "hover")]
    asked += [call("symbol", action="outline", path="library.ts"), call("symbol", action="search", name="total")]
    renaming = call("rename_symbol", path="library.ts", line=3, name="total", newName="whole")
    references, definition, hover, outline, search, renamed = run(code, model, *asked, renaming)
    assert definition == "library.ts:3: export function total(items: number[]) {" and "Adds them" in hover
    assert references.count("\n") == 2 and definition in references and definition in outline and definition in search
    assert (sandbox.project / "user.ts").read_text() == USER.replace("total", "whole"), renamed
    (told,) = run(code, model, edit("library.ts", "items.length", "things.length"))
    assert "library.ts:4: error: Cannot find name 'things'. (ts)" in told and "not assignable" not in told
    expect(code.panel.locator(".problems")).to_contain_text("library.ts:4")
    expect(code.page.locator(".tab")).to_have_count(0)
    expect(code.composer).to_be_focused()
    code.page.screenshot(path=sandbox.root / "problems.png")
    assert (
        "Cannot find module" in run(code, model, bash("mv library.ts away.ts"), call("diagnostics", path="user.ts"))[1]
    )
    assert (
        "Cannot find module"
        not in run(code, model, bash("mv away.ts library.ts"), call("diagnostics", path="user.ts"))[1]
    )
    importing = call(
        "write", path="other.ts", content='import { made } from "./made";\nexport const n: number = made;\n'
    )
    assert "Cannot find module" in run(code, model, importing)[0]
    making = call("write", path="made.ts", content="export const made = 1;\n")
    assert "Cannot find module" not in run(code, model, making, call("diagnostics", path="other.ts"))[1]
    making = bash(
        "echo 'export const closed = 1;' > closed.ts; echo 'export { closed as made } from \"./closed\"' > made.ts"
    )
    assert "error:" not in run(code, model, making, call("diagnostics", path="other.ts"))[1]
    breaking = bash("sed -i s/1/true/ closed.ts")
    assert "not assignable" in run(code, model, breaking, call("diagnostics", path="other.ts"))[1]
    # Now that the user has it, it is an open file like any other.
    code.open("library.ts")
    code.page.keyboard.type("// typed\n")
    assert run(code, model, call("read", path="library.ts"))[0].startswith("// typed")


def test_the_cursor_a_moving_selection_a_terminal_and_an_edit_at_the_code(sandbox, code, model):
    gate = Gate()
    model.script([gate, edit("a.py", "value_2 = 2", "two = 2")])
    code.open("a.py")
    code.keys("ArrowDown", "Shift+End")
    code.run("Pi: Edit Selection")
    expect(code.page.locator(".quick-input-title")).to_contain_text("How should pi change")
    code.page.keyboard.type("shorter\n")
    expect(code.page.locator(".codelens-decoration").first).to_contain_text("pi: ")
    gate.set()
    expect(code.page.locator(".codelens-decoration").first).to_contain_text("Keep")
    expect(code.page.locator("iframe.webview")).to_have_count(0)
    code.editor.click()
    code.keys("Control+Home", *["ArrowDown"] * 4, "Shift+End")
    code.run("Pi: Ask About Selection")
    expect(code.panel.locator(".composer .chips > .chip")).to_have_text(["a.py:5"])
    code.editor.click()
    code.keys("Control+Home", "Enter", "Enter")
    expect(code.panel.locator(".composer .chip")).to_have_text(["a.py:3", "a.py:7"])
    sandbox.write("a.pdf", "%PDF-1.7\n")
    code.composer.fill("see @a.pdf ")
    expect(code.panel.locator(".chip.warned")).to_contain_text("not text")
    code.page.screenshot(path=sandbox.root / "chips.png")
    text = run(code, model)
    assert "```\nvalue_5 = 5\n```" in text and "The user is at a.py:3" in text
    code.button("Remove a.py:3").click()
    expect(code.panel.locator(".composer .chip")).to_have_count(0)
    assert run(code, model) == "go"


def test_a_terminal_and_the_old_side_of_a_diff(sandbox, start_vscode, model):
    sandbox.write("a.txt", "before\n")
    code = start_vscode(
        settings={
            "terminal.integrated.defaultProfile.linux": "bash",
            "terminal.integrated.gpuAcceleration": "off",
            "diffEditor.useInlineViewWhenSpaceIsLimited": False,
        }
    )
    code.open_panel()
    code.run("Terminal: Create New Terminal")
    expect(code.page.locator(".terminal-command-decoration").first).to_be_attached()
    code.page.keyboard.type("echo printed-$((6 * 7))\n")
    expect(code.page.locator(".xterm-rows")).to_contain_text("printed-42")
    assert "printed-42" in run(code, model, message="@terminal why?")
    code.run("Terminal: Select All")
    code.run("Pi: Attach the Terminal's Selection")
    expect(code.panel.locator(".composer .chip")).to_contain_text("terminal bash")
    assert "printed-42" in run(code, model)
    run(code, model, edit("a.txt", "before", "after"))
    code.panel.get_by_title("Compare a.txt").click()
    code.page.locator(".editor.original .view-line", has_text="before").click(position={"x": 5, "y": 5}, force=True)
    code.keys("Home", "Shift+End")
    code.run("Pi: Ask About Selection")
    expect(code.panel.locator(".composer .chip").last).to_contain_text("a.txt (pi-bridge):1")
    assert "```\nbefore\n```" in run(code, model)


CELLS = [
    {"cell_type": "code", "execution_count": 1, "id": "one", "metadata": {}, "outputs": [], "source": ["first = 1"]},
    {
        "cell_type": "code",
        "execution_count": 2,
        "id": "two",
        "metadata": {},
        "outputs": [{"name": "stdout", "output_type": "stream", "text": ["took hours\n"]}],
        "source": ["second = 2\n", "print(second)"],
    },
]
NOTEBOOK = {"cells": CELLS, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4, "nbformat_minor": 5}


def test_a_notebook_keeps_typing_and_outputs_through_an_edit_and_its_undo(sandbox, start_vscode, model):
    path = sandbox.write("a.ipynb", json.dumps(NOTEBOOK, indent=1) + "\n")

    def sources():
        return ["".join(cell["source"]) for cell in json.loads(path.read_text())["cells"]]

    code = start_vscode()
    code.open_panel()
    code.page.locator(".command-center-center").click()
    code.pick("a.ipynb")
    cells = code.page.locator(".notebookOverlay .cell-editor-container .view-lines")
    cells.first.click()
    code.keys("Control+End")
    code.page.keyboard.type("00")
    expect(cells.first).to_contain_text("100")
    (read,) = run(code, model, call("read", path="a.ipynb"))
    assert "first = 100" in read and "took hours" in read and sources()[0] == "first = 1"
    assert "The user is at a.ipynb, cell 1" in model.said("user")[0]
    assert "first = 100" in run(code, model, message="@a.ipynb ")
    assert "unsaved changes in a.ipynb" in run(code, model, bash("true"))[0]
    cells.last.click()
    code.keys("Control+Home", "Shift+End")
    model.script(edit("a.ipynb", "second = 2", "second = 22"), "edited")
    code.run("Pi: Edit Selection")
    expect(code.page.locator(".quick-input-title")).to_contain_text("a.ipynb, cell 2")
    code.page.keyboard.type("double it\n")
    code.see("edited")
    assert 'title="a.ipynb, cell 2:1">\n```\nsecond = 2\n```' in model.said("user")[-1]
    expect(cells.last).to_contain_text("22")
    assert sources() == ["first = 100", "second = 22\nprint(second)"] and "took hours" in path.read_text()
    assert '"execution_count": 2' in path.read_text() and "have changed" not in run(code, model)
    cells.last.click()
    code.keys("Control+Home", "ArrowUp")
    expect(code.page.locator(".statusbar")).to_contain_text("Cell 1 of 2")
    code.keys("Control+End")
    code.page.keyboard.type("7")
    code.button("Undo run").click()
    code.see("Undid")
    expect(cells.last).not_to_contain_text("22")
    expect(cells.first).to_contain_text("1007")
    assert sources() == ["first = 1007", "second = 2\nprint(second)"] and "took hours" in path.read_text()
    expect(code.page.locator(".tab.dirty")).to_have_count(0)
