"""Whether a sed script or an awk program only prints. Both languages can also write files and run commands."""

import re

_SED_DELIMITERS = "/|#,"


def _sed_regex(delimiter: str) -> str:
    """A regular expression up to its delimiter. No brackets may hold that, since seds differ on what it then means."""
    bracket = rf"\[\^?+\]?+(?:\[:[a-z]+:\]|\\[a-z.]|[^\]\[\\\n{delimiter}])*+\]"
    return rf"(?:\\.|{bracket}|[^\[\\\n{delimiter}])*+"


_ADDRESS = rf"(?:[0-9]++(?:~[0-9]++)?|\$|/{_sed_regex('/')}/I?)"
_RANGE = rf"(?:{_ADDRESS}(?:, *+(?:{_ADDRESS}|\+[0-9]++))?)? *+!? *+"
_SUBSTITUTE = "|".join(rf"s[{d}]{_sed_regex(d)}[{d}](?:\\.|[^\\\n{d}])*+[{d}][gpI0-9]*+" for d in _SED_DELIMITERS)
_SED_SCRIPT = re.compile(
    rf"(?:[\s;}}]|{_RANGE}(?:\{{|(?:[pPdDnNgGhHxlq=]|{_SUBSTITUTE}) *+(?=[;\n}}]|\Z)))*+", re.ASCII
)

_AWK_CALL = re.compile(r"\b(\w++)\s*+\(")
_AWK_CALLS = {
    *("if", "for", "while", "in", "print", "printf"),
    *("gsub", "index", "int", "length", "match", "split", "sprintf", "sub", "substr", "tolower", "toupper"),
}
# Pipes, gawk's `@` directives, ways to open a file by name, and what could part a function's name from its bracket.
_AWK_OUTSIDE = re.compile(r"[|@#]|getline|ARGV|SYMTAB|\\\n")


def sed_only_prints(script: str) -> bool:
    """Whether it has only commands that select, print and substitute: none of `w`, `e`, `r`, nor such a flag of `s`."""
    return _SED_SCRIPT.fullmatch(script) is not None


def awk_only_prints(program: str) -> bool:
    """Whether it calls only listed functions, and has no pipe and no redirection.

    Strings and regular expressions are judged as if they were code, because awks differ on where those end.
    """
    after_print = program.partition("print")[2]
    if ">" in after_print or _AWK_OUTSIDE.search(program.replace("||", " ")):
        return False
    return _AWK_CALLS.issuperset(_AWK_CALL.findall(program))
