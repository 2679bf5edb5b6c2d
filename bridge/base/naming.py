"""Spelling names for the wire, and counts for people."""


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 file" or "2 files"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
