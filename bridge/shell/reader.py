"""Reads a script from the tree that tree-sitter-bash makes of it.

That grammar is made for highlighting, and in places reads a script otherwise than bash: it joins lines, splits words
and takes arguments for part of a redirection. So only listed kinds of node are accepted, and each byte of the script
is checked again, as a word or as the space between two.
"""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from bridge.shell.script import Assignment, Redirection, Script
from bridge.shell.words import ABSOLUTE_PATH, ANY_WORD, ANY_WORDS, Unsupported, Word, double_quoted, joined, unquoted

MOST_DEPTH = 64

_BASH = Language(tree_sitter_bash.language())
_GROUPS = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "redirected_statement"),
    *("if_statement", "elif_clause", "else_clause", "do_group"),
}
_OPERATORS = {";", "&&", "||", "|", "|&", "(", ")"}
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "do", "done"}
_RESERVED = {*_KEYWORDS, "[[", "]]", "case", "coproc", "esac", "for", "function", "select", "time", "until", "while"}
_REDIRECTS = {"file_redirect", "herestring_redirect"}
_REDIRECT_OPERATORS = {"<", "<<<", "<&", ">", ">>", ">|", ">&", "&>", "&>>"}

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_VARIABLE = re.compile(rf"\$(?:{_NAME}|\?|\{{{_NAME}\}})")
# A word that starts a comment or names a user's home, a `~` that bash may expand, or a range such as `{Z..a}`.
_ODD_WORD = re.compile(r"\A#|\A~(?!/|\Z)|\A\w+\+?=(?:.*:)?~|\{[^}]*\.\.", re.DOTALL)
_QUOTED_DOCUMENT = re.compile(r"""\"\$\(cat ?<< ?'(\w+)'\n(.*)\n\1\n *\)\"""", re.DOTALL)
_PLAIN_BRACKETS = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*\)""")

# What may lie between two tokens.
_NOTHING = re.compile(rb"")
_SPACE = re.compile(rb"[ \t](?:[ \t]|\\\n)*")
_OPTIONAL_SPACE = re.compile(rb"[ \t]*")
_LINE_BREAK = re.compile(rb"[ \t]*\n[ \t\n]*")
_BLANK = re.compile(rb"(?:[ \t\n](?:\\\n)?)+")
_OPTIONAL_BLANK = re.compile(rb"(?:[ \t\n](?:\\\n)?)*")


def syntax_tree(source: bytes) -> Node:
    return Parser(_BASH).parse(source).root_node


def read_script(source: bytes, home: str | None) -> Script:
    """Raises Unsupported for a syntax error, and for whatever is not certain to mean the same to bash."""
    root = syntax_tree(source)
    if root.has_error:
        raise Unsupported
    return _Reader(source, home).read(root)


class _Reader:
    """Walks a tree in the order of its source, and raises Unsupported at the first thing that is in doubt."""

    def __init__(self, source: bytes, home: str | None) -> None:
        self._source = source
        self._home = home
        self._script = Script()
        self._position = 0
        # What has to come before the next command or keyword, for bash to take it for one.
        self._separator = _OPTIONAL_BLANK

    def read(self, root: Node) -> Script:
        self._statement(root, 0)
        self._skip_to(len(self._source), _OPTIONAL_BLANK)
        return self._script

    def _statement(self, node: Node, depth: int) -> None:
        if depth > MOST_DEPTH or self._source.startswith(b"((", node.start_byte):
            raise Unsupported
        if node.type in _GROUPS:
            for child in node.children:
                self._statement(child, depth + 1)
        elif node.type in _OPERATORS:
            self._token(node, _OPTIONAL_BLANK)
            self._separator = _OPTIONAL_BLANK
        elif node.type in _KEYWORDS:
            self._token(node, self._separator)
            self._separator = _BLANK
        elif node.type == "comment":
            self._token(node, _BLANK if node.start_byte else _NOTHING, r"#[^\n]*")
            self._separator = _LINE_BREAK
        elif node.type == "for_statement":
            self._for_loop(node, depth + 1)
        elif node.type in _REDIRECTS:
            self._redirection(node, _SPACE, depth)
        elif node.type == "command":
            self._simple_command(node.children, depth)
        elif node.type == "variable_assignment":
            self._simple_command([node], depth)
        elif node.type == "test_command" and node.children[0].type == "[":
            self._bracket_test(node, depth)
        else:
            raise Unsupported

    def _simple_command(self, nodes: list[Node], depth: int) -> None:
        words: list[Word] = []
        space = self._separator
        for node in nodes:
            if node.type == "variable_assignment" and not words and node.child_count == 3:
                name = self._token(node.children[0], space, _NAME)
                self._token(node.children[1], _NOTHING, "=")
                self._script.assignments.append(Assignment(name, self._word(node.children[2], _NOTHING, depth)))
            elif node.type in _REDIRECTS:
                self._redirection(node, space, depth)
            else:
                words.append(self._word(node, space, depth))
            space = _SPACE
        if words:
            if words[0].text in _RESERVED or "=" in words[0].text or not words[0].is_exact:
                raise Unsupported
            self._script.commands.append(words)
        self._separator = _LINE_BREAK

    def _bracket_test(self, node: Node, depth: int) -> None:
        """`[ -f name ]` and its like, as the command `test`."""
        opening, *inside, closing = node.children
        if [child.type for child in inside] != ["unary_expression"] or inside[0].child_count != 2:
            raise Unsupported
        self._token(opening, self._separator)
        operator = self._token(inside[0].children[0], _SPACE, "-[a-zA-Z]")
        self._script.commands.append([Word("test"), Word(operator), self._word(inside[0].children[1], _SPACE, depth)])
        self._token(closing, _SPACE)
        self._separator = _LINE_BREAK

    def _for_loop(self, node: Node, depth: int) -> None:
        if node.child_count < 5:
            raise Unsupported
        keyword, variable, in_keyword, *rest = node.children
        self._token(keyword, self._separator, "for")
        self._script.assignments.append(Assignment(self._token(variable, _SPACE, _NAME), ANY_WORD))
        self._token(in_keyword, _SPACE, "in")
        for child in rest:
            if child.type in (";", "do_group"):
                self._statement(child, depth)
            else:
                self._word(child, _SPACE, depth)
                self._separator = _LINE_BREAK

    def _redirection(self, node: Node, space: re.Pattern[bytes], depth: int) -> None:
        children = list(node.children)
        if children[0].type == "file_descriptor":
            self._token(children.pop(0), space, "[0-9]")
            space = _NOTHING
        # With more children, the grammar has taken the command's later arguments for targets.
        if len(children) != 2 or children[0].type not in _REDIRECT_OPERATORS:
            raise Unsupported
        operator = self._token(children[0], space)
        self._script.redirections.append(Redirection(operator, self._word(children[1], _OPTIONAL_SPACE, depth)))
        self._separator = _LINE_BREAK

    def _word(self, node: Node, space: re.Pattern[bytes], depth: int) -> Word:
        self._skip_to(node.start_byte, space)
        source = self._source[node.start_byte : node.end_byte].decode()
        if node.type == "command_name":
            node = node.children[0]
        nodes = node.children if node.type == "concatenation" else [node]
        is_plain = all(part.type in ("raw_string", "string") for part in nodes)
        if not source or (not is_plain and _ODD_WORD.search(source)):
            raise Unsupported
        parts = [self._word_part(part, depth + 1, has_comma="," in source) for part in nodes]
        # Nothing may follow that bash would take for more of the word.
        if self._source[self._position : self._position + 1] not in b" \t\n;|&)":
            raise Unsupported
        word = joined(parts)
        if not source.startswith("~"):
            return word
        return word._replace(text=self._home + word.text[1:]) if self._home else joined([ABSOLUTE_PATH, word])

    def _word_part(self, node: Node, depth: int, *, has_comma: bool) -> Word:
        if node.type in ("word", "number") and not node.children:
            return unquoted(self._token(node, _NOTHING, ".+"), has_comma=has_comma)
        if node.type == "raw_string":
            return Word(self._token(node, _NOTHING, "'[^']*'")[1:-1])
        if node.type == "string":
            return self._quoted_document(node) or self._string(node, depth)
        if node.type == "process_substitution":
            self._script.has_expansions = True
            self._substitution(node, r"<\(", depth)
            return ABSOLUTE_PATH
        self._expansion(node, depth)
        return ANY_WORDS

    def _quoted_document(self, node: Node) -> Word | None:
        """The text of a string that only prints a here-document, in which nothing is expanded."""
        found = _QUOTED_DOCUMENT.fullmatch(self._source[node.start_byte : node.end_byte].decode())
        if not found:
            return None
        end, text = found.groups()
        # A line that only starts like the end can end it too. bash 3, which macOS has, also stops at a stray `)`.
        if f"\n{end}" in f"\n{text}" or ")" in _PLAIN_BRACKETS.sub("", text):
            raise Unsupported
        self._token(node, _NOTHING, "(?s).*")
        return Word(text.rstrip("\n"))

    def _string(self, node: Node, depth: int) -> Word:
        opening, *inside, closing = node.children
        self._token(opening, _NOTHING, '"')
        parts = []
        for child in inside:
            if child.type not in ("string_content", "$"):
                parts += [self._quoted_text_to(child.start_byte), ANY_WORD]
                self._expansion(child, depth)
        parts.append(self._quoted_text_to(closing.end_byte - 1))
        if self._source[self._position : closing.end_byte] != b'"':
            raise Unsupported
        self._position += 1
        return joined(parts)

    def _quoted_text_to(self, end: int) -> Word:
        text, self._position = self._source[self._position : end].decode(), end
        if text.endswith("$") and not self._source.startswith(b'"', end):
            raise Unsupported
        return double_quoted(text)

    def _expansion(self, node: Node, depth: int) -> None:
        self._script.has_expansions = True
        if node.type == "command_substitution" and not self._source.startswith(b"$((", node.start_byte):
            self._substitution(node, r"\$\(", depth)
        elif node.type in ("simple_expansion", "expansion"):
            self._token(node, _NOTHING, _VARIABLE.pattern)
        else:
            raise Unsupported

    def _substitution(self, node: Node, opening: str, depth: int) -> None:
        self._token(node.children[0], _NOTHING, opening)
        self._separator = _OPTIONAL_BLANK
        for child in node.children[1:]:
            self._statement(child, depth + 1)

    def _token(self, node: Node, space: re.Pattern[bytes], pattern: str | None = None) -> str:
        """Moves past a node, and returns its text. That must match `pattern`, or else be the name of its type."""
        self._skip_to(node.start_byte, space)
        text, self._position = self._source[node.start_byte : node.end_byte].decode(), node.end_byte
        if not re.fullmatch(pattern or re.escape(node.type), text):
            raise Unsupported
        return text

    def _skip_to(self, position: int, space: re.Pattern[bytes]) -> None:
        if position < self._position or not space.fullmatch(self._source, self._position, position):
            raise Unsupported
        self._position = position
