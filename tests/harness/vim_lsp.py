"""A client that behaves as vim-lsp does with its default settings. No package registry has the real one."""

import asyncio

from tests.harness.editor import Buffer

CAPABILITIES = {
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}},
    "window": {"workDoneProgress": False},
    "workspace": {"applyEdit": True, "configuration": True},
}
_WARNING = 2


class VimLsp:
    """It checks no versions, never answers `window/showDocument`, and reports changes only of the current buffer."""

    def __init__(self, editor):
        self.editor = editor
        self.current = None
        # By URI, what each buffer holds. The editor's own buffers hold what has been reported.
        self._texts = {}
        editor.handlers["window/showDocument"] = lambda _: asyncio.get_running_loop().create_future()
        editor.handlers["workspace/applyEdit"] = self._apply_edit

    @property
    def messages(self):
        """Those that the user sees."""
        return [one["message"] for one in self.editor.received("window/showMessage") if one["type"] <= _WARNING]

    def text(self, buffer):
        return self._texts[buffer.uri]

    def open(self, path):
        self.current = self.editor.open(path)
        self._texts[self.current.uri] = self.current.text
        return self.current

    def enter(self, buffer):
        """Go to a buffer, and report the lines that differ from the last report as one change."""
        self.current, old, new = buffer, buffer.text.splitlines(True), self.text(buffer).splitlines(True)
        start = 0
        while old and new and old[0] == new[0]:
            start, old, new = start + len(old[0]), old[1:], new[1:]
        while old and new and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        if old or new:
            buffer.change([(start, start + len("".join(old)), "".join(new))])

    def replace(self, buffer, old, new):
        assert old in self.text(buffer)
        self._texts[buffer.uri] = self.text(buffer).replace(old, new)
        self.enter(buffer)

    async def act(self, title):
        """Choose a code action, as soon as it is offered."""
        async with asyncio.timeout(60):
            while title not in (actions := await self.editor.actions(self.current)):
                await asyncio.sleep(0.02)
        await self.editor.run(actions[title])

    def _apply_edit(self, params):
        for uri, edits in params["edit"]["changes"].items():
            held = Buffer(self.editor, uri, self._texts[uri])
            for edit in reversed(edits):
                start, end = (held.offset(edit["range"][side]) for side in ("start", "end"))
                held.text = held.text[:start] + edit["newText"] + held.text[end:]
            self._texts[uri] = held.text
        # The report comes from a timer, and so after the answer.
        asyncio.get_running_loop().call_later(0.01, lambda: self.enter(self.current))
        return {"applied": True}
