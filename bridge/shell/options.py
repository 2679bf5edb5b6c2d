"""Splits a program's arguments into options and operands, and accepts only the options that are listed for it."""

from collections.abc import Sequence
from typing import NamedTuple

from bridge.shell.words import Word


class Arguments(NamedTuple):
    # Each option as it is listed, such as `-n` or `--count`, with its value if it takes one.
    options: list[tuple[str, Word | None]]
    operands: list[Word]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)


class Options(NamedTuple):
    """A program's options that only read.

    `short` is written as for getopt: letters, with `:` after those that take a value. `long` is names without their
    dashes, with `=` after those that need a value. Abbreviations of them are not accepted.
    """

    short: str = ""
    long: str = ""
    # The program has no option at all that writes or runs something, so an expansion may turn into any of them.
    is_harmless: bool = False
    # It is known to take nothing after `--` for an option. Some of git's subcommands pass those on without the `--`.
    honours_double_dash: bool = False
    # What follows an operand is an option to GNU's program but an operand to BSD's, and here that matters.
    must_come_first: bool = False

    def split(self, words: Sequence[Word]) -> Arguments | None:
        """None if an argument is, or might expand to, an option that is not listed."""
        found = Arguments([], [])
        rest = list(reversed(words))
        while rest:
            word = rest.pop()
            if not word.may_be_option or (self.is_harmless and not word.is_exact):
                found.operands.append(word)
            elif self.must_come_first and found.operands:
                return None
            elif word == Word("--"):
                if self.is_harmless or self.honours_double_dash:
                    found.operands.extend(reversed(rest))
                    break
                if any(later.may_be_option for later in rest):
                    return None
            elif options := (self._long if word.text.startswith("--") else self._short)(word, rest):
                found.options.extend(options)
            else:
                return None
        return found

    def _long(self, word: Word, rest: list[Word]) -> list[tuple[str, Word | None]] | None:
        name, equals, value = word.text.partition("=")
        listed = self.long.split()
        needs_value = f"{name[2:]}=" in listed
        if not (needs_value or name[2:] in listed) or not (equals or word.is_exact):
            return None
        if equals:
            return [(name, word._replace(text=value))]
        if not needs_value:
            return [(name, None)]
        return [(name, rest.pop())] if self._is_value_next(rest) else None

    def _short(self, word: Word, rest: list[Word]) -> list[tuple[str, Word | None]] | None:
        if not word.is_exact:
            return None
        options: list[tuple[str, Word | None]] = []
        for index, letter in enumerate(word.text[1:], 2):
            if letter == ":" or letter not in self.short:
                return None
            if f"{letter}:" not in self.short:
                options.append((f"-{letter}", None))
            elif attached := word.text[index:]:
                return [*options, (f"-{letter}", Word(attached))]
            else:
                return [*options, (f"-{letter}", rest.pop())] if self._is_value_next(rest) else None
        return options

    def _is_value_next(self, rest: list[Word]) -> bool:
        """A value must not look like an option, in case another version of the program takes no value there."""
        return bool(rest) and (self.is_harmless or (rest[-1].is_single and not rest[-1].may_be_option))
