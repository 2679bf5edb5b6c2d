"""Asking whether the branch that a move in the session's tree leaves is to be summarised, as pi's terminal does."""

from typing import NamedTuple

from bridge.conversation.session import Tree
from bridge.panel.questions import Question, Questions
from bridge.pi import sessions
from bridge.pi.messages import Entry, Role
from bridge.transcript.blocks import TextInput

_NONE, _SUMMARY, _WITH_INSTRUCTIONS = "No summary", "Summarise", "Summarise, with instructions"


class Summary(NamedTuple):
    is_wanted: bool
    instructions: str | None = None


def leaves_prompts_behind(tree: Tree, target: Entry) -> bool:
    kept = {entry.id for entry in sessions.branch(reversed(tree.entries), target.id)}
    left = (entry for entry in sessions.branch(reversed(tree.entries), tree.leaf_id) if entry.id not in kept)
    return any(entry.role in (Role.USER, Role.ASSISTANT) for entry in left)


async def ask_for_summary(questions: Questions) -> Summary | None:
    """None if the user dismisses a question, and so stays on this branch."""
    body = "The model can sum up the branch that you leave, and keep that in mind on the other."
    options = [_NONE, _SUMMARY, _WITH_INSTRUCTIONS]
    answer = (await questions.ask(Question("Summarise this branch?", body, options, goes_when_closed=True))).value
    if answer == _WITH_INSTRUCTIONS:
        question = Question("What should the summary attend to?", input=TextInput(), goes_when_closed=True)
        instructions = (await questions.ask(question)).value
        return None if instructions is None else Summary(True, instructions or None)
    return None if answer is None else Summary(answer == _SUMMARY)
