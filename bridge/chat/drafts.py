"""A message as it stands in the composer."""

from attrs import Factory, frozen

from bridge.pi.commands import Image
from bridge.workspace.positions import Range


@frozen
class Diagnostic:
    """As in LSP."""

    range: Range
    message: str
    severity: int | None = None
    source: str | None = None


@frozen
class ContextItem:
    """A file or a part of it, to send along. An image file is sent as an image."""

    uri: str
    range: Range | None = None
    diagnostics: list[Diagnostic] | None = None


@frozen
class Draft:
    message: str
    context: list[ContextItem] = Factory(list)
    images: list[Image] = Factory(list)


def joined(drafts: list[Draft]) -> Draft:
    return Draft(
        "\n\n".join(draft.message for draft in drafts if draft.message),
        [item for draft in drafts for item in draft.context],
        [image for draft in drafts for image in draft.images],
    )
