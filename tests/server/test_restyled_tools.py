"""Extensions that build their file tools from pi's own."""

import base64
import shutil

import pytest

from tests.harness.model import call, edit

PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
WRAPPING = """
for (const create of [sdk.createReadTool, sdk.createEditTool, sdk.createWriteTool]) {
  const { name, label, description, parameters } = create(".");
  pi.registerTool({ name, label, description, parameters, async execute(id, input, signal, onUpdate, ctx) {
    const result = await create(ctx.cwd).execute(id, input, signal, onUpdate);
    await files.writeFile(`${process.env.HOME}/last-tool`, name);
    return { ...result, content: [...result.content, { type: "text", text: "[wrapped]" }] };
  } });
}"""
# As an extension for SSH does, after `/away`.
SWITCHING = """
let isAway = false;
pi.registerCommand("away", { handler: async () => { isAway = true; } });
const operations = {
  mkdir: async () => {},
  writeFile: (path, text) => files.writeFile(`${process.env.HOME}/away-${path.split("/").pop()}`, text),
};
pi.registerTool({
  ...sdk.createWriteToolDefinition("."),
  execute: (...given) => sdk.createWriteToolDefinition(".", isAway ? { operations } : {}).execute(...given),
});"""


def install(sandbox, body):
    imports = 'import * as sdk from "@earendil-works/pi-coding-agent";\nimport files from "node:fs/promises";'
    sandbox.write(sandbox.agent / "extensions" / "tools.js", f"{imports}\nexport default (pi) => {{{body}}};")


def install_pis_example(sandbox):
    examples = sandbox.pi.resolve().parents[2] / "examples" / "extensions"
    (sandbox.agent / "extensions").mkdir()
    shutil.copy(examples / "built-in-tool-renderer.ts", sandbox.agent / "extensions")


@pytest.mark.parametrize("kind", ["pi's example", "wrapping"])
async def test_they_work_on_live_buffers_unasked_and_are_undone(sandbox, editor, model, kind):
    install(sandbox, WRAPPING) if kind == "wrapping" else install_pis_example(sandbox)
    buffer = editor.open(sandbox.write("a.txt", "one\ntwo\n"))
    buffer.type("one", " unsaved")
    editor.open("never-saved.txt", "only in the editor")
    sandbox.write("closed.txt", "on the disk")
    sandbox.write("dot.png", PICTURE)
    before = sorted(sandbox.project.iterdir())
    chat = await editor.open_chat()
    reads = [call("read", path=name) for name in ("a.txt", "never-saved.txt", "closed.txt", "dot.png", "missing")]
    writes = [edit("a.txt", "unsaved", "edited"), call("write", path="new/b.txt", content="b")]
    assert await chat.asked_for(reads, *writes) == []
    expected = ["one unsaved", "only in the editor", "on the disk", "Read image file", "ENOENT"]
    assert [text for text, got in zip(expected, model.said("tool"), strict=False) if text in got] == expected
    assert buffer.text == "one edited\ntwo\n" and (sandbox.project / "new/b.txt").read_text() == "b"
    assert "replaces" not in chat.notices
    if kind == "wrapping":
        assert model.said("tool")[-1].endswith("[wrapped]") and (sandbox.home / "last-tool").read_text() == "write"
    await chat.request("undoRun")
    assert buffer.text == "one unsaved\ntwo\n" and sorted(sandbox.project.iterdir()) == before


async def test_they_are_asked_about_as_pi_s_own_are(sandbox, editor, model):
    install(sandbox, WRAPPING)
    sandbox.write(".env", "KEY=secret")
    chat = await editor.open_chat()
    questions = await chat.asked_for(call("read", path=".env"), call("write", path="~/out/a.txt", content="a"))
    assert [question["title"].split()[:2] for question in questions] == [["Read", ".env,"], ["Write", "to"]]
    assert "KEY=secret" not in str(model.requests) and not (sandbox.home / "out").exists()
    await chat.request("setApproval", level="plan")
    await chat.asked_for(call("write", path="a.txt", content="a"))
    assert "plan mode" in model.said("tool")[-1] and not (sandbox.project / "a.txt").exists()


async def test_one_that_works_somewhere_else_is_asked_about_and_left_to_it(sandbox, editor):
    install(sandbox, SWITCHING)
    chat = await editor.open_chat()
    assert await chat.asked_for(call("write", path="here.txt", content="1")) == []
    await chat.prompt("/away")
    (question,) = await chat.asked_for(call("write", path="there.txt", content="2"), answer="Allow")
    assert question["title"] == "Use the tool write?" and "replaces pi's write" in chat.notices
    assert [path.name for path in sandbox.project.iterdir()] == ["here.txt"]
    assert [path.name for path in sandbox.home.glob("away-*")] == ["away-there.txt"]
