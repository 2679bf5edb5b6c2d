"""git's subcommands and options that only read.

`status` and `diff` may refresh the times that git's index caches, which changes nothing that git reports.
Programs that the user's own git configuration names, such as filters, are trusted to do what they are for.
"""

from collections.abc import Sequence

from bridge.shell.options import Options
from bridge.shell.words import Word

_DIFF = (
    "stat numstat shortstat dirstat summary name-only name-status raw patch no-patch unified color "
    "no-color color-words word-diff diff-filter= ignore-all-space ignore-space-change ignore-blank-lines check "
    "no-ext-diff no-textconv no-renames find-renames exit-code quiet relative function-context"
)
_COMMITS = (
    "all branches tags remotes oneline graph decorate no-decorate pretty format= abbrev abbrev-commit date= reverse "
    "max-count= skip= since= after= until= before= author= committer= grep= merges no-merges first-parent follow "
    "left-right topo-order date-order parents"
)
_LOG_SHORT = "0123456789bipswzEMRUWn:G:L:S:"
_LOG = Options(_LOG_SHORT, f"{_DIFF} {_COMMITS}", honours_double_dash=True)
_PASSED_TO_LOG = _LOG._replace(honours_double_dash=False)
_REF_FILTERS = "list contains merged no-merged points-at= sort= format="

# Subcommands that read whatever their operands are.
SUBCOMMANDS = {
    "blame": Options("belnpstwCML:", "date= porcelain line-porcelain"),
    "cat-file": Options("epst"),
    "check-ignore": Options("nqv", "no-index verbose"),
    "describe": Options("", "abbrev all always exact-match long tags"),
    "diff": Options("0123456789bpswzMRUWG:S:", f"{_DIFF} cached staged merge-base no-index", honours_double_dash=True),
    "for-each-ref": Options("", "count= format= sort="),
    "grep": Options("chilnoqvwEFHILPWe:A:B:C:", "cached count files-with-matches ignore-case line-number untracked"),
    "log": _LOG,
    "ls-files": Options("cdimostuz", "cached deleted error-unmatch exclude-standard ignored modified others stage"),
    "ls-tree": Options("dlrtz", "full-tree long name-only"),
    "merge-base": Options("a", "all fork-point is-ancestor"),
    "reflog show": _PASSED_TO_LOG,
    "remote get-url": Options("", "all push"),
    "rev-list": Options("0123456789n:", f"count {_COMMITS}"),
    "rev-parse": Options(
        "q", "abbrev-ref git-dir is-inside-work-tree quiet short show-prefix show-toplevel symbolic-full-name verify"
    ),
    "shortlog": Options("ens", "all email no-merges numbered since= summary"),
    "show": _LOG,
    "show-ref": Options("", "heads tags verify"),
    "stash list": _PASSED_TO_LOG,
    "stash show": Options("p", "name-only name-status patch stat"),
    "status": Options("bsuvz", "branch ignored long porcelain short untracked-files"),
    "worktree list": Options("v", "porcelain"),
}
# Subcommands that read if they have no operand, or else if they have one of the options after theirs.
LISTING_SUBCOMMANDS = {
    "branch": (Options("arv", f"all remotes verbose show-current no-color {_REF_FILTERS}"), "--list --contains"),
    "config": (
        Options("l", "get get-all get-regexp global list local show-origin", must_come_first=True),
        "--get --get-all --get-regexp",
    ),
    "reflog": (_PASSED_TO_LOG, ""),
    "remote": (Options("v", "verbose"), ""),
    "tag": (Options("ln", _REF_FILTERS), "-l --list --contains"),
}
_GLOBAL_FLAGS = (Word("-P"), Word("--no-pager"), Word("--no-optional-locks"))
_UNTRACKED_MODES = (Word("-uno"), Word("-uall"))


def from_subcommand(arguments: Sequence[Word]) -> list[Word]:
    """git's arguments, less the harmless options that come before its subcommand."""
    words = list(arguments)
    while words and (words[0] in _GLOBAL_FLAGS or (words[0] == Word("-C") and words[1:] and words[1].is_single)):
        del words[: 2 if words[0] == Word("-C") else 1]
    return words


def git_only_reads(arguments: Sequence[Word]) -> bool:
    words = from_subcommand(arguments)
    if words == [Word("--version")]:
        return True
    for name, options in SUBCOMMANDS.items():
        names = [Word(part) for part in name.split()]
        if words[: len(names)] == names:
            rest = [word for word in words[len(names) :] if name != "status" or word not in _UNTRACKED_MODES]
            return options.split(rest) is not None
    if not words or not words[0].is_exact or words[0].text not in LISTING_SUBCOMMANDS:
        return False
    options, listing = LISTING_SUBCOMMANDS[words[0].text]
    found = options.split(words[1:])
    return found is not None and (not found.operands or found.has(*listing.split()))
