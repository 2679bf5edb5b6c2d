"""A chat as a Markdown file, for clients with only LSP. What is below its marker line is the user's."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import BadInput, Refusal
from bridge.base.state_dir import state_dir
from bridge.chat import typed
from bridge.chat.chat import Chat
from bridge.chat.drafts import Draft, joined
from bridge.chat.questions import Answer
from bridge.chat.state import ChatState
from bridge.lsp.client import Client
from bridge.pi.commands import Delivery, Image
from bridge.transcript import markdown
from bridge.transcript.attachments import label
from bridge.transcript.blocks import Block, Patch
from bridge.workspace import disk, uris
from bridge.workspace.diff import diff
from bridge.workspace.editing import BufferEdit
from bridge.workspace.text import as_saved, to_lines

WINDOW_BLOCKS = 200
_OPENING_SECONDS = 2.0


class ChatFile:
    def __init__(self, chat: Chat, client: Client) -> None:
        self.path = state_dir().resolve() / "chats" / f"pi-{chat.id}.md"
        self.has_older = False
        self.chat = chat
        self._client = client
        self._marker = f"<!-- pi {chat.id}: type below, then code action Send -->\n"
        self._window = WINDOW_BLOCKS
        self._rendered: dict[str, str] = {}
        self._top = ""
        self._was_running = False
        self._offer_serial = 0
        # Drafts that are yet to be added to the file's.
        self._offered: list[Draft] = []
        self._images: list[Image] = []
        # Text that was sent, and is yet to be taken out of the draft.
        self._sent: list[str] = []
        self._sending = ""
        self._opening_until = 0.0
        self._lock = asyncio.Lock()
        chat.files.documents.listeners.append(self._on_document)
        self.state_changed(chat.state())

    @property
    def has_draft(self) -> bool:
        document = self.chat.files.documents.at(self.path)
        return document is not None and bool(self._draft_in(document.data).strip())

    async def show(self, *, focus: bool) -> None:
        """An open file is shown again only to type in it: in some editors each call adds a split."""
        is_open = self.chat.files.documents.at(self.path) is not None
        if (is_open and not focus) or time.monotonic() < self._opening_until:
            return
        await self._write()
        self._opening_until = time.monotonic() + _OPENING_SECONDS
        where = self.chat.files.documents.buffer_of(self._top + self._marker + await self._draft())
        end = where.line_end(len(where.lines) - 2)
        if not await self._client.show_document(uris.to_uri(self.path), focus=is_open, cursor=end):
            self._client.notify("info", f"pi's chat is in {self.path}")
        self.update()

    def blocks_changed(self, patches: list[Patch]) -> None:
        for patch in patches:
            self._rendered.pop(patch.id, None)
        self.update()

    def state_changed(self, state: ChatState) -> None:
        if self._was_running and state.phase == "idle":  # The file may be hidden, or scrolled away.
            self._client.notify("info", "pi has finished")
        self._was_running = state.phase == "running"
        if state.composer and state.composer.serial > self._offer_serial:
            self._offer_serial = state.composer.serial
            self._offered.append(state.composer.draft)
        self.update()

    def update(self) -> None:
        self._client.coalesce(self, self._refresh)

    def show_older(self) -> None:
        self._window *= 4
        self.update()

    def draft_before(self, text: str) -> str | None:
        """The draft's part of the file's text up to the cursor, or None if the cursor is above it."""
        _, marker, draft = text.replace("\r\n", "\n").rpartition(self._marker)
        return draft.lstrip("\n") if marker else None

    async def send(self, delivery: Delivery) -> None:
        """Send the draft, or answer the open question with it."""
        text = (await self._draft()).rstrip().lstrip("\n").removeprefix("".join(self._sent)).lstrip("\n")
        # A draft that waits for pi stays in the file. What was typed after it may be the answer that it waits for.
        waiting = self._sending
        text = text.removeprefix(waiting).strip() if waiting else text
        if not text.strip():
            if waiting:
                return None
            raise BadInput("There is nothing to send. Type below the last line of the chat file.")

        def accepted() -> None:
            self._sent.append(text)
            self.update()

        for question in self.chat.questions.open:
            if answer := _answer_in(text.strip(), question):
                self.chat.questions.answer(question.id, answer)
                return accepted()
        draft, self._images, self._sending = Draft(text, [], self._images), [], waiting or text

        def taken() -> None:
            self._sending = waiting and self._sending
            accepted()

        try:
            await self.chat.prompts.submit(draft, delivery, taken)
        except Refusal:
            self._sending, self._images = waiting and self._sending, draft.images + self._images
            raise

    def close(self) -> None:
        """The session is pi's to keep. The file stays only if the user saved a draft in it."""
        self.chat.files.documents.listeners.remove(self._on_document)
        with contextlib.suppress(OSError):
            if not self._draft_in(self.path.read_bytes()).strip():
                self.path.unlink()

    def _on_document(self, path: Path) -> None:
        if path == self.path:
            self._opening_until = 0.0
            self.update()
            # Closing the file is all that many users will do about a chat. Its next prompt starts pi again.
            if not self.chat.files.documents.at(path) and self.chat.phase == "idle" and not self.chat.state().activity:
                self.chat.agent.release()

    async def _refresh(self) -> None:
        # While the editor is opening the file, writing to it would make the editor's copy look stale.
        while time.monotonic() < self._opening_until:
            await asyncio.sleep(0.02)
        if self.chat.phase != "closed":
            await self._write()

    async def _write(self) -> None:
        async with self._lock:
            top = await self._render()
            sent, count, offered = list(self._sent), len(self._offered), joined(self._offered)

            def rewritten(now: bytes | None) -> bytes:
                draft = self._draft_in(now)
                for text in sent:  # What was typed under a waiting draft may occur in that draft too.
                    waiting = self._sending if draft.lstrip("\n").startswith(self._sending) else ""
                    draft = (waiting + draft.lstrip("\n").removeprefix(waiting).replace(text, "", 1)).lstrip("\n")
                    draft = draft if draft.strip() else ""
                if addition := self._as_text(offered):
                    draft = f"{draft.rstrip()}\n{addition}\n".lstrip()
                return (top + self._marker + (draft or "\n")).encode()

            try:
                await self._replace(rewritten)
            except disk.Moved:
                self.update()
                return
            self._top = top
            del self._sent[: len(sent)]
            del self._offered[:count]
            self._images += offered.images

    async def _replace(self, rewritten: Callable[[bytes | None], bytes]) -> None:
        document = self.chat.files.documents.at(self.path)
        if document and self._client.can_edit:
            with BufferEdit(document, self._client) as edit:
                await asyncio.to_thread(lambda: edit.prepare(as_saved(rewritten(edit.data), edit.data)))
                await edit.land()
        else:
            stored = await asyncio.to_thread(disk.read, self.path)
            if (data := rewritten(stored.data)) != stored.data:
                await asyncio.to_thread(disk.replace, self.path, data, stored.stamp, 0o600)

    async def _draft(self) -> str:
        return self._draft_in(await self.chat.files.peek(self.path))

    def _draft_in(self, data: bytes | None) -> str:
        lines = to_lines(data)
        _, marker, draft = "".join(lines).rpartition(self._marker)
        if marker:
            return draft
        # The marker was damaged. What we did not write is the user's.
        edits = diff(to_lines((self._top + self._marker).encode()), lines)
        return "".join(line for edit in edits for line in edit.lines if self.chat.id not in line).lstrip("\n")

    async def _render(self) -> str:
        page = await self.chat.history.page(size=self._window, characters=self._window * 2000)
        self.has_older = page.has_older
        known, self._rendered = self._rendered, {}
        for block in page.blocks:
            self._rendered[block.id] = known.get(block.id) or markdown.render(block, links=False)
        state = self.chat.state()
        older = "*A code action shows the earlier messages.*\n\n" * page.has_older
        title = f"# {markdown.escape(state.title)}\n\n"
        return "".join([title, older, *self._rendered.values(), self._footer(state)])

    def _footer(self, state: ChatState) -> str:
        facts = [state.activity or "Ready", state.model.name if state.model else "", *state.statuses]
        if state.usage.context_percent is not None:
            facts.append(f"{state.usage.context_percent:.0f}% of context, ${state.usage.cost:.2f}")
        rows = [f"Queued: {queued.text}" for queued in state.queue]
        rows += [f"To review: {f.path} +{f.added} −{f.removed}" for f in self.chat.review.files.values()]
        rows += [line for widget in state.widgets for line in widget.lines]
        rows += [state.problem.message] if state.problem else []
        rows += ["Answer with a code action, or type the answer and send it."] * bool(state.questions)
        listed = "".join(f"- {markdown.escape(row)}\n" for row in rows)
        return f"---\n{listed}\n*{markdown.escape(' · '.join(filter(None, facts)))}*\n"

    def _as_text(self, draft: Draft) -> str:
        """Here, an attachment is a mention, which the user can see and delete."""
        mentions = [
            label(typed.mention_of(uris.display(path, self.chat.cwd)), item.range.lines if item.range else None) + " "
            for item in draft.context
            if (path := uris.to_path(item.uri))
        ]
        return "".join(mentions) + draft.message


def _answer_in(text: str, question: Block) -> Answer | None:
    """An option is given by its number or its name, and a reason after a colon."""
    if question.input:
        return Answer(text)
    options = {action.title.lower(): action.title for action in question.actions}
    options = {str(number): action.title for number, action in enumerate(question.actions, 1)} | options
    if text.lower() in options:
        return Answer(options[text.lower()])
    choice, _, reason = text.partition(":")
    option = options.get(choice.strip().lower())
    return Answer(option, reason.strip()) if option and option == question.reason_for else None
