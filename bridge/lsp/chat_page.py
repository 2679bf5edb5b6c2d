"""The part of a chat file that is drawn: the title, the newest blocks and the state."""

from attrs import evolve

from bridge.chat.chat import Chat
from bridge.chat.state import ChatState
from bridge.transcript import markdown
from bridge.transcript.blocks import Block, Patch

_FIRST_BLOCKS = 200


class ChatPage:
    def __init__(self, chat: Chat) -> None:
        self.has_older = self.can_fold = False
        # The user has unfolded the stretches, and the outputs of the steps.
        self.shows_steps = False
        self._chat = chat
        self._size = _FIRST_BLOCKS
        self._rendered: dict[str, str] = {}

    def note_patches(self, patches: list[Patch]) -> None:
        for patch in patches:
            self._rendered.pop(patch.id, None)

    def toggle_steps(self) -> None:
        self.shows_steps = not self.shows_steps
        self._rendered = {}

    def grow(self) -> None:
        self._size *= 4

    async def render(self) -> str:
        page = await self._chat.page(blocks=self._size)
        self.has_older = page.has_older
        known = self._rendered
        self.can_fold = any(block.stretch or _has_output_to_fold(block) for block in page.blocks)
        shown = page.blocks if self.shows_steps else markdown.folded(page.blocks)
        blocks = (one for one in shown if isinstance(one, Block))
        self._rendered = {one.id: known.get(one.id) or self._render(one) for one in blocks}
        parts = (self._rendered[one.id] if isinstance(one, Block) else f"### ▸ {one.text}\n\n" for one in shown)
        state = self._chat.state()
        older = "*A code action shows the earlier messages.*\n\n" if page.has_older else ""
        return "".join([f"# {markdown.escape(state.title)}\n\n", older, *parts, self._footer(state)])

    def _render(self, block: Block) -> str:
        if not self.shows_steps and _has_output_to_fold(block):
            block = evolve(block, body="", more=None)
        return markdown.render(block, links=False)

    def _footer(self, state: ChatState) -> str:
        facts = [state.activity or "Ready", state.model.name if state.model else "", *state.statuses]
        if state.usage.context_text:
            facts.append(f"{state.usage.context_text} of context, {state.usage.cost_text}")
        rows = [f"{'Steer' if queued.delivery == 'steer' else 'Then'}: {queued.text}" for queued in state.queue]
        for file in self._chat.changes():
            row = f"To review: {file.path} +{file.added} −{file.removed}"
            rows.append(f"{row}, {file.cause}" if file.cause else row)
        rows += [line for widget in state.widgets for line in widget.lines]
        rows += [state.problem.message] if state.problem else []
        if state.needs_answer:
            rows.append("Answer with a code action, or type the answer and send it.")
        listed = "".join(f"- {markdown.escape(row)}\n" for row in rows)
        return f"---\n{listed}\n*{markdown.escape(' · '.join(filter(None, facts)))}*\n"


def _has_output_to_fold(block: Block) -> bool:
    """As in the panels, where such a step is a closed row."""
    return block.kind == "tool" and not block.starts_open and bool(block.body)
