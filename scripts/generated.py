"""TypeScript types, Lua annotations, VS Code settings and reference tables, from the registry."""

import ast
import inspect
import itertools
import json
import re
import types
import typing
from typing import Any, Literal, NamedTuple

import attrs

from bridge import PROTOCOL_VERSION
from bridge.base.naming import camel
from bridge.chat import slash_commands
from bridge.chat.settings import Settings
from bridge.lsp import handlers, registry  # noqa: F401 (importing the handlers fills the registry)
from bridge.lsp.messages import ChatParams
from bridge.tools.policy import APPROVAL_LEVELS
from scripts.toolchain import ROOT

WARNING = "Written by scripts/generate. Do not edit."


class Field(NamedTuple):
    name: str
    kind: Any
    # A message may lack it: the server leaves out None, and fills in defaults.
    is_optional: bool
    default: Any
    doc: str

    @property
    def label(self):
        """The name, with the `?` that marks an optional field in TypeScript, Lua and the reference."""
        return f"{self.name}?" if self.is_optional else self.name


def outputs():
    vscode, docs = ROOT / "editors" / "vscode", ROOT / "docs"
    return {
        vscode / "src" / "protocol.ts": typescript(),
        vscode / "package.json": with_settings(json.loads((vscode / "package.json").read_text("utf-8"))),
        ROOT / "editors" / "nvim" / "lua" / "pi" / "protocol.lua": lua(),
        docs / "reference.md": reference(),
        docs / "settings.md": filled(docs / "settings.md", settings_table()),
        docs / "chat.md": filled(docs / "chat.md", commands_table()),
    }


def name_of(kind):
    return f"{kind.command.__name__}Params" if isinstance(kind, registry.ForChat) else kind.__name__


def fields_of(kind):
    if isinstance(kind, registry.ForChat):
        return fields_of(ChatParams) + [
            f._replace(is_optional=f.default is not attrs.NOTHING) for f in fields_of(kind[0])
        ]
    body = ast.parse(inspect.getsource(kind)).body[0].body
    docs = {
        field.target.id: after.value.value
        for field, after in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
    is_params = kind in [handled.params for handled in (*registry.REQUESTS.values(), *registry.COMMANDS.values())]
    found = []
    for field in attrs.fields(kind):
        members = [member for member in union_members(field.type) if member is not types.NoneType]
        is_optional = len(members) < len(union_members(field.type)) or (
            is_params and field.default is not attrs.NOTHING
        )
        default = [] if field.default == attrs.Factory(list) else field.default
        found.append(Field(camel(field.name), typing.Union[*members], is_optional, default, docs.get(field.name, "")))
    return found


def union_members(kind):
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def is_record(kind):
    return isinstance(kind, registry.ForChat) or (isinstance(kind, type) and attrs.has(kind))


def all_records():
    pending = [kind for one in (*registry.REQUESTS.values(), *registry.COMMANDS.values()) for kind in one[1:]]
    pending += [kind for params, sent in registry.SENT.items() for kind in (params, sent.result)]
    found = {}
    while pending:
        kind = pending.pop()
        if not is_record(kind):
            pending += typing.get_args(kind)
        elif found.setdefault(name_of(kind), kind) is kind:
            pending += [field.kind for field in fields_of(kind)]
    return dict(sorted(found.items()))


def spelled(kind, words, record="{}"):
    """A type in the notation that TypeScript and Lua annotations share, but for some `words`."""
    if is_record(kind):
        return record.format(name_of(kind))
    arguments = typing.get_args(kind)
    if typing.get_origin(kind) is Literal:
        return " | ".join(map(json.dumps, arguments))
    if typing.get_origin(kind) is list:
        return spelled(arguments[0], words, record) + "[]"
    if typing.get_origin(kind) is dict:
        return f"{words[dict]}<{', '.join(spelled(argument, words, record) for argument in arguments)}>"
    return " | ".join(spelled(member, words, record) for member in arguments) or words[kind]


_COMMON = {str: "string", bool: "boolean", float: "number"}
_TYPESCRIPT = _COMMON | {dict: "Record", int: "number", Any: "unknown", None: "null", types.NoneType: "null"}
_LUA = _COMMON | {dict: "table", int: "integer", Any: "any", None: "nil", types.NoneType: "nil"}


def typescript():
    rows = [f"// {WARNING}", f"\nexport const PROTOCOL_VERSION = {PROTOCOL_VERSION};"]
    for name, kind in all_records().items():
        if not fields_of(kind):
            rows.append(f"\nexport type {name} = Record<string, never>;")
            continue
        rows.append(f"\nexport interface {name} {{")
        for field in fields_of(kind):
            if field.doc:
                rows.append(f"  /** {field.doc} */")
            rows.append(f"  {field.label}: {spelled(field.kind, _TYPESCRIPT)};")
        rows.append("}")
    tables = {
        "Requests": {name: one[1:] for name, one in registry.REQUESTS.items()},
        "Commands": {name: one[1:] for name, one in registry.COMMANDS.items()},
        "ServerMessages": {sent.method: (params, sent.result) for params, sent in registry.SENT.items()},
    }
    for table, methods in tables.items():
        rows.append(f"\nexport interface {table} {{")
        for method, (params, result) in methods.items():
            rows.append(f'  "{method}": {{ params: {name_of(params)}; result: {spelled(result, _TYPESCRIPT)} }};')
        rows.append("}")
    return "\n".join(rows) + "\n"


def lua():
    rows = ["---@meta", f"-- {WARNING}"]
    for name, kind in all_records().items():
        if not isinstance(kind, registry.ForChat):
            rows.append(f"\n---@class pi.{name}")
            for field in fields_of(kind):
                rows.append(f"---@field {field.label} {spelled(field.kind, _LUA, 'pi.{}')}")
    rows.append(f"\nreturn {{ version = {PROTOCOL_VERSION} }}")
    return "\n".join(rows) + "\n"


def with_settings(manifest):
    properties = manifest["contributes"]["configuration"]["properties"]
    for field in fields_of(Settings):
        # Machine scope is what keeps a workspace's own settings from setting it.
        setting = {"scope": "machine", "description": field.doc, "default": field.default, "type": "boolean"}
        if field.kind == list[str]:
            setting |= {"type": "array", "items": {"type": "string"}}
        if field.name == "approval":
            setting |= {"type": "string", "enum": [*APPROVAL_LEVELS], "enumDescriptions": [*APPROVAL_LEVELS.values()]}
        properties[f"pi.{field.name}"] = setting
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"


def table(heads, rows):
    cells = [heads, ["---"] * len(heads), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in cells)


def linked(kind):
    text = spelled(kind, _TYPESCRIPT, "<{}>")
    return re.sub(r"<(\w+)>", lambda name: f"[{name[1]}](#{name[1].lower()})", text).replace("[]", "\\[\\]")


def reference():
    own = {name: one for name, one in registry.REQUESTS.items() if not isinstance(one.params, registry.ForChat)}
    passed_on = [
        [
            f"`{name}`",
            ", ".join(f"`{f.label}`: {linked(f.kind)}" for f in fields_of(one.params)[1:]),
            one.params.command.__doc__,
        ]
        for name, one in registry.REQUESTS.items()
        if name not in own
    ]
    sent = [
        [f"`{one.method}`", linked(params), linked(one.result) if one.is_request else "(notification)", params.__doc__]
        for params, one in registry.SENT.items()
    ]
    heads = ["Method", "Params", "Result", "Meaning"]
    parts = [
        f"# Protocol reference\n\n<!-- {WARNING} -->\n\n[protocol.md](protocol.md) explains how these fit together.\n",
        "## Requests\n\n"
        + table(heads, [[f"`{n}`", linked(h.params), linked(h.result), h.handler.__doc__] for n, h in own.items()]),
        "## pi's commands\n\nEach takes `chat` and these fields, and returns pi's `data`.\n\n"
        + table(["Method", "Fields", "Meaning"], passed_on),
        "## Commands\n\nFor `workspace/executeCommand`. Each takes one argument, and returns null at once.\n\n"
        + table(
            ["Command", "Argument", "Meaning"], [command_row(name, one) for name, one in registry.COMMANDS.items()]
        ),
        "## From the server\n\n" + table(heads, sent),
        "## Types\n\nA field with `?` may be missing.\n",
    ]
    for name, kind in all_records().items():
        if not isinstance(kind, registry.ForChat):
            rows = [[f"`{f.label}`", linked(f.kind), f.doc] for f in fields_of(kind)]
            doc = f"{kind.__doc__}\n\n" if kind.__doc__ else ""
            parts.append(
                f"### {name}\n\n{doc}" + (table(["Field", "Type", "Meaning"], rows) if rows else "No fields.\n")
            )
    return "\n".join(parts)


def command_row(name, handled):
    bare = f", or `{handled.params.bare}` as a bare string" if hasattr(handled.params, "bare") else ""
    return [f"`{name}`", linked(handled.params) + bare, handled.handler.__doc__]


def settings_table():
    rows = [[f"`{f.name}`", linked(f.kind), f"`{json.dumps(f.default)}`", f.doc] for f in fields_of(Settings)]
    return table(["Setting", "Values", "Default", "Meaning"], rows)


def commands_table():
    rows = [
        [f"`{f'/{name} {one.argument}'.strip()}`", one.description] for name, one in slash_commands.COMMANDS.items()
    ]
    return table(["Command", "Meaning"], rows)


def filled(path, text):
    before, _, after = re.split(r"<!-- /?generated -->\n", path.read_text("utf-8"))
    return f"{before}<!-- generated -->\n{text}<!-- /generated -->\n{after}"
