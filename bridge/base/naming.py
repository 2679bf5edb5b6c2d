"""Spelling names for the wire, and counts for people."""


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 file" or "2 files"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: list[str], most: int, separator: str) -> str:
    """The first few items, and how many more there are."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])


def shortened(text: str, length: int) -> str:
    """On one line, and cut off with an ellipsis if it is longer."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
