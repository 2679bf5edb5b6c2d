"""Selections, pi's edits in open documents, and review."""

import json
import re

from playwright.sync_api import expect

from tests.harness.model import Gate, bash, call, edit


def test_asking_about_a_selection_or_a_problem_from_every_place(sandbox, code, model):
    sandbox.write("bad.json", '{"a": }\n')
    gate = Gate()
    model.script(["thinking aloud", gate])
    code.open("a.py")
    code.keys("ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown", "Control+Alt+p", "a")
    expect(code.panel.locator(".composer .chips > .chip")).to_have_text(["a.py:2-3"])
    expect(code.panel.locator(".composer .place")).to_have_count(0)  # The model gets those lines only once.
    expect(code.composer).to_be_focused()
    code.page.keyboard.type("why?\n")
    code.see("thinking aloud")
    assert model.said("user")[0].startswith("why?") and "value_2 = 2\nvalue_3 = 3\n" in model.said("user")[0]
    expect(code.page.locator(".codelens-decoration")).to_contain_text("pi: Writing")
    code.page.locator(".codelens-decoration a", has_text="Stop").click()
    code.see("Stopped")
    expect(code.page.locator(".codelens-decoration")).to_have_count(0)
    code.editor.get_by_text("value_5").dblclick()
    code.keys("Control+Period")
    expect(code.page.locator(".action-widget").first).to_contain_text("pi: Explain")
    code.page.locator(".action-widget").first.get_by_text("pi: Ask about this").click(force=True)
    expect(code.panel.locator(".composer .chips > .chip")).to_have_text(["a.py:5"])
    code.run("Pi: Edit Selection")
    code.page.locator(".quick-input-title", has_text="How should pi change a.py:5").wait_for()
    code.page.keyboard.type("rename it\n")
    code.see("Edit this code: rename it")
    code.editor.get_by_text("value_5").click(button="right")
    code.page.get_by_role("menuitem", name="Pi", exact=True).hover()
    code.page.get_by_role("menuitem", name="Explain").click(delay=200)
    code.see("Explain this code.")
    model.script(call("diagnostics"), "the end", when="bad.json")
    code.open("bad.json")
    expect(code.page.locator(".squiggly-error")).to_be_visible()
    code.run("Pi: Fix")
    code.see("the end", "diagnostics of bad.json")
    assert "bad.json:1: error" in model.said("user")[-1] and "bad.json:1: error" in model.said("tool")[0]


def test_an_edit_lands_beside_unsaved_typing_and_is_reviewed(sandbox, code, model):
    path, gate = sandbox.project / "a.py", Gate()
    changes = [{"oldText": "value_3 = 3", "newText": "three = 3"}, {"oldText": "value_9 = 9", "newText": "nine = 9"}]
    model.script(
        [gate, call("edit", path="a.py", edits=changes)], call("write", path="new.txt", content="x\n"), "The end."
    )
    code.open("a.py")
    code.open_panel()
    code.send("go")
    code.editor.click()
    code.keys("Control+Home", "End")
    code.page.keyboard.type(" # mine")
    gate.set()
    code.see("The end.", "2 files+3 −2")
    assert all(text in path.read_text() for text in ("# mine", "three", "nine"))
    code.keys("Control+z")
    expect(code.editor).to_contain_text(re.compile(r"mine.*value_3.*value_9"))
    code.see("1 file+1 −0")
    code.keys("Control+y")
    lenses = code.page.locator(".codelens-decoration a")
    expect(lenses).to_have_text(["Keep", "Reject", "Keep file", "Reject file", "Keep", "Reject"])
    lenses.last.click()
    code.until(lambda: "value_9" in path.read_text())
    code.panel.get_by_title("Compare a.py").click()
    expect(code.page.locator(".monaco-diff-editor")).to_contain_text("value_3")
    code.button("Keep a.py").click()
    expect(code.page.locator(".tab", has_text="pi's changes")).to_have_count(0)
    code.see("1 file+1 −0")
    code.button("Undo reject").click()
    code.until(lambda: "nine" in path.read_text())
    code.button("Undo run").click()
    code.until(
        lambda: not (sandbox.project / "new.txt").exists() and "# mine\nvalue_2 = 2\nvalue_3" in path.read_text()
    )
    expect(code.button("Redo run")).to_be_visible()


def test_pi_s_save_formats_nothing_and_save_all_then_meets_no_conflict(sandbox, start_vscode, model):
    files = [sandbox.write(name, '{"a":1,   \n"b":2}') for name in ("unseen.json", "behind.json", "active.json")]
    code = start_vscode(settings={"editor.formatOnSave": True, "pi.approval": "none"})
    code.open_panel()
    for file in files:
        code.open(file.name)
        code.page.keyboard.type(" ")
    edits = [edit(file, "2", "3") for file in files]
    model.script(bash("sed -i s/b/c/ active.json"), edits, bash("cat behind.json active.json"), "The end.")
    code.send("go")
    code.see("The end.")
    assert model.said("tool")[-1] == ' {"a":1,   \n"b":3} {"a":1,   \n"c":3}'
    code.page.locator(".tab", has_text="behind.json").click()
    expect(code.page.locator(".tab.dirty")).to_have_text(["unseen.json"])
    assert files[0].read_text() == files[1].read_text() == ' {"a":1,   \n"b":3}'
    code.run("File: Save All Files")
    expect(code.page.locator(".tab.dirty")).to_have_count(0)
    expect(code.page.locator(".notification-toast")).to_have_count(0)
    assert json.loads(files[0].read_text()) == {"a": 1, "b": 3} and '"b": 3' in files[0].read_text()


def test_a_file_that_changed_under_a_modified_tab_before_the_server_started_is_not_saved_over(sandbox, code, model):
    path = sandbox.project / "a.py"
    code.open_panel()
    code.open("a.py")
    code.page.keyboard.type("typed ")
    expect(code.page.locator(".tab.dirty")).to_have_count(1)
    newer = path.read_text() + "newer\n"
    path.write_text(newer)
    (server,) = sandbox.running("bin/pi-bridge")
    server.kill()
    code.until(lambda: [other for other in sandbox.running("bin/pi-bridge") if other != server and other.children()])
    code.open_panel()
    model.script(edit("a.py", "value_5 = 5", "edited = 5"), "The end.")
    code.send("go")
    code.see("The end.", "save or reload it")
    expect(code.editor).to_contain_text(re.compile(r"typed.*value_5"))
    assert path.read_text() == newer


def test_a_command_and_its_undo_save_no_typing_and_leave_no_conflict(sandbox, start_vscode, model):
    path = sandbox.write("a.txt", "one\ntwo\n")
    code = start_vscode(settings={"pi.approval": "none"})
    code.open_panel()  # First, since the server cannot tell what a buffer lacks that was modified before it started.
    code.open("a.txt")
    code.page.keyboard.type("typed ")
    model.script(bash("echo three >> a.txt"), "The end.")
    code.send("go")
    code.see("The end.")
    expect(code.editor).to_contain_text("three")
    assert path.read_text() == "one\ntwo\nthree\n"
    code.editor.click()
    code.keys("Control+Home", "x", "Control+s")
    code.until(lambda: path.read_text() == "xtyped one\ntwo\nthree\n")
    code.keys("y")
    code.button("Undo run").click()
    code.see("Undid")
    assert path.read_text() == "xtyped one\ntwo\n"
    code.editor.click()
    code.keys("Control+s")
    code.until(lambda: path.read_text() == "xytyped one\ntwo\n")


def test_a_double_click_rejects_one_file_and_undoes_one_step(sandbox, start_vscode, model):
    paths = [sandbox.write(name, "old\n") for name in ("a.txt", "b.txt", "c.txt")]
    code = start_vscode(settings={"pi.approval": "none"})
    model.script([edit(path, "old", "new") for path in paths[:2]], bash("sed -i s/old/new/ c.txt"), "The end.")
    code.open_panel()
    code.send("Bring these files up to date, please")
    code.see("The end.", "changed while `sed -i s/old/new/ c.txt` ran")

    def double_click(button, first_click_shows):
        """The second click comes when the first has had its effect, and lands in the same place."""
        button.click()
        expect(first_click_shows).to_be_visible()
        code.page.mouse.down(click_count=2)
        code.page.mouse.up(click_count=2)

    double_click(code.button("Reject c.txt"), code.button("Undo reject c.txt, 1 file"))
    code.button("Reject b.txt").click()
    expect(code.button("Undo reject b.txt")).to_be_visible()
    assert [path.read_text() for path in paths] == ["new\n", "old\n", "old\n"]
    double_click(code.button("Undo reject"), code.button("Redo reject b.txt"))
    code.send("/undo")
    expect(code.button("Undo run “Bring these files up to date, please”, 3 files")).to_be_visible()
    assert [path.read_text() for path in paths] == ["new\n"] * 3
    code.run("Pi: Redo Run or Reject")
    code.until(lambda: paths[2].read_text() == "old\n")
    code.button("Undo reject").click()
    expect(code.button("Undo run")).to_be_visible()


def test_the_review_follows_a_rename_and_ctrl_z_or_the_diff_s_arrow_is_a_reject(sandbox, start_vscode, model):
    sandbox.write("a.txt", "one\ntwo\nthree\n")
    code = start_vscode(settings={"pi.approval": "none", "diffEditor.renderGutterMenu": False})
    renamed = sandbox.project / "b.txt"
    model.script(edit("a.txt", "one", "1"), "first", edit("b.txt", "three", "3"), "second", bash("cat b.txt"), "third")
    code.open_panel()
    code.send("go")
    code.see("first")
    code.run("View: Show Explorer")
    code.page.locator(".explorer-item", has_text="a.txt").click()
    code.run("File: Reveal Active File in Explorer View")
    code.keys("F2")
    code.page.locator(".explorer-item input").fill("b.txt")
    code.keys("Enter")
    code.until(renamed.exists)
    code.open_panel()
    expect(code.button("Keep b.txt")).to_be_visible(timeout=30_000)
    code.send("go on")
    code.see("second", "1 file+2 −2")
    code.editor.click()
    code.keys("Control+z")
    code.see("1 file+1 −1")
    code.send("look")
    code.see("third")
    assert "rejected your change to b.txt" in model.said("user")[-1]
    assert model.said("tool")[-1] == renamed.read_text() == "1\ntwo\nthree\n"
    expect(code.page.locator(".tab.dirty")).to_have_count(0)
    model.script(bash("cat b.txt"), "fourth")
    code.panel.get_by_title("Compare b.txt").click()
    code.page.locator(".monaco-diff-editor .revertButton, .monaco-diff-editor .arrow-revert-change").first.click()
    expect(code.button("Keep b.txt")).to_have_count(0)
    code.send("look again")
    code.see("fourth")
    assert "rejected your change to b.txt" in model.said("user")[-1]
    assert model.said("tool")[-1] == renamed.read_text() == "one\ntwo\nthree\n"
