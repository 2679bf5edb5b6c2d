"""Whether pi may load a project's own resources. In RPC mode it cannot ask that itself."""

from typing import TYPE_CHECKING

from bridge.panel.questions import Question
from bridge.pi.channel import SaveTrust
from bridge.pi.process import PiGone, PiProcess

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

TRUST, TRUST_ONCE, DISTRUST = "Trust", "Trust until the editor closes", "Do not trust"


async def settle(chat: "Chat", process: PiProcess) -> bool:
    """Ask the user. True if the project is trusted, for which pi has to start again."""
    body = f"{chat.cwd} has pi settings, skills or extensions of its own. Extensions run with your permissions."
    answer = (await chat.questions.ask(Question("Trust this project?", body, [TRUST, TRUST_ONCE, DISTRUST]))).value
    if not process.is_alive:
        raise PiGone("pi exited while it was waiting for your answer.")
    if answer in (TRUST, DISTRUST):
        await process.order(SaveTrust(answer == TRUST))
    chat.shared.trust[chat.cwd] = answer == TRUST_ONCE
    if answer in (TRUST, TRUST_ONCE):
        return True
    chat.fold.notice("The project's own pi resources are not loaded. /trust asks again.")
    return False
