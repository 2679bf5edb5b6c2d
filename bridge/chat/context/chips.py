"""A chip shows, in the composer, one thing that the next prompt will carry."""

from typing import Literal

from attrs import frozen

from bridge.panel.drafts import ContextItem


@frozen
class Chip:
    """One thing that the next prompt will carry."""

    label: str
    kind: Literal["file", "diagnostics", "image", "cursor", "selection"]
    warning: str | None = None
    """Why the model gets less than the label suggests. Show it beside the label."""
    item: ContextItem | None = None
    """Keep this in place of the item that you sent. Its range is the present one, and it follows further edits."""


@frozen
class Chips:
    context: list[Chip]
    """One for each item, in their order."""
    mentions: list[Chip]
    """One for each mention in the message that names something."""
    image_warning: str | None = None
    """A warning for each of the draft's own images."""
