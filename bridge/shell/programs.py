"""The programs that are known to only read, each with the options and operands for which that holds.

An entry must hold for GNU's program and for BSD's, which macOS has. An option that one of them lacks is an error there.
"""

import re
from collections.abc import Callable, Sequence

from bridge.shell.git import git_only_reads
from bridge.shell.options import Options
from bridge.shell.sed_and_awk import awk_only_prints, sed_only_prints
from bridge.shell.words import Word

_DIGITS = "0123456789"


def _harmless(short: str = "", long: str = "") -> Options:
    return Options(short, long, is_harmless=True)


_GREP = _harmless(
    f"{_DIGITS}abchilnoqrsvwxzEFGHILPRZe:f:m:A:B:C:",
    "after-context= before-context= binary-files= color context= count exclude= exclude-dir= extended-regexp "
    "files-with-matches files-without-match fixed-strings ignore-case include= invert-match line-buffered line-number "
    "max-count= no-filename no-messages null only-matching quiet recursive regexp= with-filename word-regexp",
)
# Programs that read whatever their operands are.
PROGRAMS = {
    "basename": _harmless("as:"),
    "cat": _harmless("benstvAET", "number show-all"),
    "cd": _harmless("LP"),
    "cmp": _harmless("bls"),
    "column": _harmless("txs:"),
    "comm": _harmless("123"),
    "cut": _harmless("sb:c:d:f:", "complement delimiter= fields="),
    "df": Options("hikHPT"),
    "diff": Options("abcinpqrsuwyBNx:C:U:", "brief color exclude= ignore-all-space recursive side-by-side unified"),
    "dirname": _harmless(),
    "du": _harmless("abchkmsxd:", "apparent-size exclude= max-depth="),
    "egrep": _GREP,
    "false": _harmless(),
    "fd": Options(
        "01aFgHiILpsud:e:t:E:", "exclude= extension= full-path glob hidden max-depth= max-results= no-ignore type="
    ),
    "fgrep": _GREP,
    "file": Options("bhiL", "brief mime mime-encoding mime-type"),
    "grep": _GREP,
    "head": _harmless(f"{_DIGITS}qvc:n:", "bytes= lines="),
    "id": _harmless("gnuG"),
    "jq": _harmless("acejnrsCMRS", "arg argjson compact-output null-input raw-output slurp sort-keys tab"),
    "ls": _harmless("1acdfghiklnoprstuAFGHLRSX", "all almost-all color group-directories-first sort= time-style="),
    "md5sum": _harmless("bc"),
    "nl": _harmless("b:n:s:v:w:"),
    "od": _harmless("abcdvxj:t:A:N:"),
    "paste": _harmless("sd:"),
    "printenv": _harmless(),
    "pwd": _harmless("LP"),
    "readlink": _harmless("efmn"),
    "realpath": _harmless("ems", "relative-to="),
    "rg": Options(
        "0abchilnopqsuvwxFHILNPSUe:f:g:m:r:t:A:B:C:M:T:",
        "after-context= before-context= case-sensitive color= column context= count count-matches files "
        "files-with-matches files-without-match fixed-strings follow glob= heading hidden iglob= ignore-case "
        "invert-match json line-number max-columns= max-count= max-depth= multiline no-filename no-heading no-ignore "
        "no-line-number no-messages only-matching pcre2 regexp= replace= smart-case sort= stats trim type= type-list "
        "type-not= vimgrep with-filename word-regexp",
        honours_double_dash=True,
    ),
    "seq": _harmless("wf:s:"),
    "sha1sum": _harmless("bc"),
    "sha256sum": _harmless("bc"),
    "sleep": _harmless(),
    "sort": Options(
        "bcdfghnrsuzMVk:t:", "human-numeric-sort ignore-case key= numeric-sort reverse unique version-sort"
    ),
    "stat": _harmless("fLc:", "format= printf="),
    "tac": _harmless(),
    "tail": _harmless(f"{_DIGITS}qvc:n:", "bytes= lines="),
    "tr": _harmless("cdsC"),
    "true": _harmless(),
    "type": _harmless("aptP"),
    "uname": _harmless("amnoprsv"),
    "wc": _harmless("clmwL", "bytes chars lines words"),
    "which": _harmless("a"),
    "whoami": _harmless(),
}
AWK = Options("v:F:", must_come_first=True)
DATE = Options("uIRd:r:", "date= iso-8601 utc", must_come_first=True)
SED = Options("nrsuzEe:", "expression= quiet regexp-extended silent", must_come_first=True)
TREE = Options("adfhipsCDFI:L:P:", "dirsfirst du gitignore noreport prune")
UNIQ = Options("cdiu", "count ignore-case repeated unique", must_come_first=True)
XARGS = Options("0rn:P:", "no-run-if-empty null", must_come_first=True)

# find's tests, operators and actions, by how many values each takes.
FIND_VALUES = {
    **dict.fromkeys(["!", "(", ")", "-a", "-and", "-not", "-o", "-or", "-depth", "-xdev", "-H", "-L", "-P"], 0),
    **dict.fromkeys(["-empty", "-executable", "-readable", "-ls", "-print", "-print0", "-prune", "-quit"], 0),
    **dict.fromkeys(["-name", "-iname", "-path", "-ipath", "-regex", "-iregex", "-regextype", "-wholename"], 1),
    **dict.fromkeys(["-maxdepth", "-mindepth", "-mmin", "-mtime", "-newer", "-newermt", "-perm", "-printf"], 1),
    **dict.fromkeys(["-size", "-type", "-user"], 1),
}
# Left out are `%n`, which assigns to a variable, and a format that is an option, such as `-v`.
_PRINTF_FORMAT = re.compile(r"(?!-)(?:[^%]|%[-+ 0-9.]*+[%bcdfiqsux])*+")
_FILE_TESTS = [Word(f"-{letter}") for letter in "defnrswxzL"]


def command_only_reads(words: Sequence[Word]) -> bool:
    """Whether a simple command, given as its name and arguments, is known to only read."""
    name, *arguments = words
    if not name.is_exact:
        return False
    if name.text in PROGRAMS:
        return PROGRAMS[name.text].split(arguments) is not None
    return name.text in _CHECKS and _CHECKS[name.text](arguments)


def _reads_with_any_arguments(words: Sequence[Word]) -> bool:
    """Whether a command only reads, even once find or xargs has added file names that look like options."""
    return (
        bool(words) and words[0].text in PROGRAMS and PROGRAMS[words[0].text].is_harmless and command_only_reads(words)
    )


def _awk(arguments: Sequence[Word]) -> bool:
    found = AWK.split(arguments)
    if not found or not found.operands:
        return False
    program, *files = found.operands
    # To gawk, a file in /inet is a network connection.
    if any(file.text.startswith("/inet") or (not file.is_exact and "/inet".startswith(file.text)) for file in files):
        return False
    return program.is_exact and awk_only_prints(program.text)


def _date(arguments: Sequence[Word]) -> bool:
    """An operand that is not a format sets the clock."""
    found = DATE.split(arguments)
    return found is not None and all(operand.text.startswith("+") for operand in found.operands)


def _find(arguments: Sequence[Word]) -> bool:
    rest = list(reversed(arguments))
    while rest:
        word = rest.pop()
        if word == Word("-exec"):
            command = []
            while rest and rest[-1].is_exact and rest[-1].text not in (";", "+"):
                command.append(rest.pop())
            is_ended = rest[-1:] == [Word(";")] or (rest[-1:] == [Word("+")] and command[-1:] == [Word("{}")])
            if not is_ended or not _reads_with_any_arguments(command):
                return False
            rest.pop()
        elif word.is_exact and word.text in FIND_VALUES:
            if FIND_VALUES[word.text] and not (rest and rest.pop().is_single):
                return False
        elif word.may_be_option:
            return False
    return True


def _printf(arguments: Sequence[Word]) -> bool:
    return bool(arguments) and arguments[0].is_exact and _PRINTF_FORMAT.fullmatch(arguments[0].text) is not None


def _sed(arguments: Sequence[Word]) -> bool:
    found = SED.split(arguments)
    if not found:
        return False
    scripts = [value for name, value in found.options if value and name in ("-e", "--expression")] or found.operands[:1]
    return all(script.is_exact and sed_only_prints(script.text) for script in scripts)


def _test(arguments: Sequence[Word]) -> bool:
    """One test of one operand. Others could be `-v`, which runs the substitutions in an array's subscript."""
    return len(arguments) == 2 and arguments[0] in _FILE_TESTS and arguments[1].is_single


def _tree(arguments: Sequence[Word]) -> bool:
    """Letters after an option with a value are more options to tree, and not that value."""
    return TREE.split(arguments) is not None and not any(re.match("-[^-]*[ILP].", word.text) for word in arguments)


def _uniq(arguments: Sequence[Word]) -> bool:
    """A second operand is the file to write."""
    found = UNIQ.split(arguments)
    return found is not None and len(found.operands) <= 1 and all(operand.is_single for operand in found.operands)


def _xargs(arguments: Sequence[Word]) -> bool:
    """Its own options end at the name of the program that it runs."""
    start = next((index for index, word in enumerate(arguments) if word.text in PROGRAMS), len(arguments))
    found = XARGS.split(arguments[:start])
    return found is not None and not found.operands and _reads_with_any_arguments(arguments[start:])


_CHECKS: dict[str, Callable[[Sequence[Word]], bool]] = {
    "awk": _awk,
    "command": lambda arguments: list(arguments[:1]) == [Word("-v")],
    "date": _date,
    "echo": lambda arguments: True,
    "env": lambda arguments: not arguments,
    "find": _find,
    "git": git_only_reads,
    "printf": _printf,
    "sed": _sed,
    "test": _test,
    "tree": _tree,
    "uniq": _uniq,
    "xargs": _xargs,
}
