"""What reaches the disk when a file is open in a tab."""

from playwright.sync_api import expect

from tests.harness.model import bash, call, edit


def test_files_that_went_while_they_were_open_come_back(sandbox, start_vscode, model):
    files = [sandbox.write(name, f"{name}\n") for name in ("removed.txt", "renamed.txt", "written.txt")]
    code = start_vscode(settings={"pi.approval": "none"})
    for file in files:
        code.open(file.name)
        code.keys("Control+k", "Enter")  # Keep its tab.
    rewrite = call("write", path="written.txt", content="written.txt\n")
    model.script(bash("rm removed.txt written.txt; mv renamed.txt new.txt"), rewrite, "The end.")
    code.open_panel()
    code.send("go")
    code.see("The end.")
    assert [file.exists() for file in files] == [False, False, True]

    def on_disk():
        return {file: file.read_text() for file in sandbox.project.glob("*.txt")}

    first = {file: f"{file.name}\n" for file in files}
    code.send("/undo")
    code.see("Undid")
    assert on_disk() == first
    code.button("Redo run").click()
    code.button("Reject all").click()
    expect(code.button("Undo reject")).to_be_visible()
    assert on_disk() == first
    code.button("Undo reject").click()
    expect(code.button("Undo run")).to_be_visible()
    assert not files[0].exists()
    code.panel.get_by_label("You").get_by_role("button", name="Rewind").click()
    code.button("Files", exact=True).click()
    expect(code.composer).to_have_value("go")
    assert on_disk() == first


def test_a_tab_s_encoding_and_mixed_line_endings_are_kept(sandbox, start_vscode, model):
    path = sandbox.write("a.txt", before := "中文\r\none\r\ntwo\nthree\r\n".encode("gbk"))
    code = start_vscode(settings={"files.encoding": "gbk"})
    code.open("a.txt")
    model.script(edit("a.txt", "one", "😀"), edit("a.txt", "one", "一"), "The end.")
    code.open_panel()
    code.send("go")
    code.see("The end.")
    assert "has no '😀'" in model.said("tool")[0] and path.read_bytes() == before.replace(b"one", "一".encode("gbk"))
    code.send("/undo")
    code.see("Undid")
    assert path.read_bytes() == before
