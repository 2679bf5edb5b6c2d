"""Which rule covers a call of an extension's tool. One tool can stand for many, as an adapter for MCP does."""

from collections.abc import Iterable

from bridge.pi.channel import BeforeTool
from bridge.tools.rules import Rule

# A tool with one of these arguments passes the call on to the tool that it names.
_NAMES_A_TOOL = ("tool", "toolName", "tool_name")
_HOLDS_CODE = ("code", "script")


def rule_for(request: BeforeTool) -> Rule:
    return Rule("tool", ":".join([request.name, *_inner_names(request)]))


def forbidding(denied: Iterable[Rule], request: BeforeTool) -> Rule | None:
    """The first rule that forbids the call. Naming more than a rule does, such as the server, does not get past it."""
    whole, inner = rule_for(request), set(_inner_names(request))
    for rule in denied:
        name, *others = rule.subject.split(":")
        if rule.kind == "tool" and (rule == whole or (name == request.name and inner.issuperset(others))):
            return rule
    return None


def runs_code(request: BeforeTool) -> bool:
    """Such a tool is an interpreter: what was allowed in one call says nothing about the next."""
    return any(isinstance(request.input.get(name), str) for name in _HOLDS_CODE)


def _inner_names(request: BeforeTool) -> list[str]:
    names = [str(request.input[name]) for name in ("server", *_NAMES_A_TOOL) if request.input.get(name)]
    # Such a tool also manages the others. To allow a search among them is not to allow installing one.
    if any(name in request.parameters for name in _NAMES_A_TOOL) and request.input.get("action"):
        names.append(f"action={request.input['action']}")
    return names
