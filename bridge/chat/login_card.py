"""One login as the user sees it: a question that shows how far it is, and is replaced at each step.

What the user types is never a question's answer, as those are stored and traced. The editor asks for it masked, and
gives it to the companion itself.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Protocol

from bridge.base.errors import Refusal
from bridge.panel.panel import Panel
from bridge.panel.questions import Answer, Question
from bridge.pi.messages import plain
from bridge.pi.operations import LoginPrompt, Step

IN_A_TERMINAL = "Run `pi` in a terminal and type /login there. This chat notices when you have."
CANNOT_MASK = f"This editor cannot hide what you type, so it is not asked for a key or a code. {IN_A_TERMINAL}"


class LoginEditor(Protocol):
    """What a login asks of the editor."""

    @property
    def can_mask(self) -> bool: ...

    async def ask_secret(self, title: str, address: str) -> bool:
        """Have a line typed masked, and written to a socket. False if the user dismissed the prompt."""

    async def open_in_browser(self, url: str) -> None: ...


class LoginCard:
    def __init__(
        self, title: str, panel: Panel, editor: Callable[[], LoginEditor | None], answer: Callable[[str | None], None]
    ) -> None:
        """`answer` gives the login the id of the option that was chosen, or None to cancel it."""
        # Set if it was cancelled because it cannot go on in this editor.
        self.refusal: Refusal | None = None
        self._title = title
        self._panel = panel
        self._editor = editor
        self._answer = answer
        self._url: str | None = None
        self._instructions = self._news = ""
        self._prompt: LoginPrompt | None = None
        self._question: str | None = None
        self._drawing: asyncio.Handle | None = None
        self._is_closed = False

    @property
    def takes_secret(self) -> bool:
        return self._prompt is not None and self._prompt.address is not None and self._can_mask

    def follow(self, step: Step) -> None:
        match step.type:
            case "browser":
                self._url, self._instructions = step.url, step.text or "Log in at this address."
                self._open_browser()
            case "code":  # The browser would cover the code, so it waits for the button.
                self._url, self._instructions = step.url, f"Enter the code {step.text} at this address."
            case "info":
                self._news = step.text
            case "prompt" | "answered":
                self._prompt = step.prompt
        self._draw_soon()
        if step.prompt and step.prompt.address and step.prompt.type != "manual_code":
            self._panel.tasks.spawn(self._ask_secret(step.prompt))

    def cancel(self) -> None:
        """Take the card away, and end the login unless it has ended."""
        if not self._is_closed:
            self._is_closed = True
            self._withdraw()
            self._answer(None)

    @property
    def _can_mask(self) -> bool:
        editor = self._editor()
        return editor is not None and editor.can_mask

    def _draw_soon(self) -> None:
        """Steps come several at a time, and in some editors each question is a dialog."""
        self._drawing = self._drawing or asyncio.get_running_loop().call_soon(self._draw)

    def _draw(self) -> None:
        self._drawing = None
        self._withdraw()
        if self._is_closed:
            return
        lines, buttons = self._contents()

        def on_answer(answer: Answer) -> None:
            if self._question is not None:  # Otherwise it is being replaced.
                self._question = None
                self._draw_soon()
                buttons.get(answer.value or "", self.cancel)()

        # A body is drawn in a box, which around "Enter API key" would pass for the field to type it in.
        detail = plain("\n".join(filter(None, lines))) or None
        question = Question(self._title, plain(self._url or ""), list(buttons), detail=detail, goes_when_closed=True)
        self._question = ""  # During a stop it is withdrawn before it has an id.
        self._question = self._panel.questions.ask_with_callback(question, on_answer)

    def _contents(self) -> tuple[list[str], dict[str, Callable[[], object]]]:
        prompt, lines = self._prompt, [self._instructions, self._news]
        buttons: dict[str, Callable[[], object]] = {"Open the browser": self._open_browser} if self._web_page else {}
        if prompt and not prompt.address:
            lines.append(prompt.message)
            buttons |= {plain(option.label): partial(self._answer, option.id) for option in prompt.options}
        elif prompt and self.takes_secret:
            lines.append(prompt.message)
            title = "Paste the code" if prompt.type == "manual_code" else "Enter it"
            buttons[title] = lambda: self._panel.tasks.spawn(self._ask_secret(prompt))
        elif prompt:
            lines.append(f"If the browser gives you a code to paste, cancel. {CANNOT_MASK}")
        return lines, buttons | {"Cancel": self.cancel}

    @property
    def _web_page(self) -> str | None:
        """The editor would hand any other address to whichever program claims it."""
        return self._url if self._url and self._url.startswith(("https://", "http://")) else None

    def _open_browser(self) -> None:
        if (editor := self._editor()) and self._web_page:
            self._panel.tasks.spawn(editor.open_in_browser(self._web_page))

    async def _ask_secret(self, prompt: LoginPrompt) -> None:
        editor = self._editor()
        if not (editor and editor.can_mask and prompt.address):
            self.refusal = Refusal(CANNOT_MASK)
            self.cancel()
            return
        is_given = await editor.ask_secret(f"{self._title}: {' '.join(plain(prompt.message).split())}", prompt.address)
        # With a page to visit first, the user may have closed the prompt only to get at that.
        if not is_given and self._prompt is prompt and not self._url:
            self.cancel()

    def _withdraw(self) -> None:
        question, self._question = self._question, None
        if question:
            self._panel.questions.withdraw(question)
