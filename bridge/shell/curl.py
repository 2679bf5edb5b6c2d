"""Where a `curl` goes, if it reads and writes no file and talks to nothing else."""

import re
from collections.abc import Sequence

from bridge.shell.options import Options
from bridge.shell.words import Word

_FETCHING = Options(
    "fiILsSvm:o:w:", "compressed connect-timeout= fail head location max-time= output= show-error silent write-out="
)
# It follows no redirection, which could take the data to another machine.
_SENDING = Options(
    f"{_FETCHING.short.replace('L', '')}Gd:H:X:",
    f"{_FETCHING.long.replace(' location', '')} data= data-raw= data-urlencode= get header= json= request=",
)
_SITE = re.compile(r"(https?://[\w.-]+(?::\d+)?)(?:[/?][^\s{}\[\]]*)?")
_OWN_MACHINE = re.compile(r"https?://(?:localhost|127\.0\.0\.1)(?::\d+)?")
# In a value, `@name` is a file to read, and `%output{name}` one to write.
_FILE = re.compile(r"\A@|%output")
# Here `field@name` is one too.
_FILE_TO_ENCODE = re.compile(r"\A[^=]*@")


def site_fetched_by(words: Sequence[Word]) -> str | None:
    """The scheme and host from which it only gets one page, and prints it."""
    return _site(words, _FETCHING)


def local_server_of(words: Sequence[Word]) -> str | None:
    """The server on the user's own machine to which it sends a request, with no data but what its text shows."""
    site = _site(words, _SENDING) or site_fetched_by(words)
    return site if site and _OWN_MACHINE.fullmatch(site) else None


def _site(words: Sequence[Word], options: Options) -> str | None:
    found = options.split(words[1:]) if words[0] == Word("curl") else None
    if not found or len(found.operands) != 1 or not found.operands[0].is_exact:
        return None
    if any(value and _names_file(option, value) for option, value in found.options):
        return None
    site = _SITE.fullmatch(found.operands[0].text)
    return site[1] if site else None


def _names_file(option: str, value: Word) -> bool:
    if option in ("-o", "--output"):
        return value != Word("/dev/null")
    return not value.is_exact or bool((_FILE_TO_ENCODE if option == "--data-urlencode" else _FILE).search(value.text))
