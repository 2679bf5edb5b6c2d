"""One chat's context: what its next prompt would carry, as chips for the composer and as attachments for the model."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from bridge.changes.changes import Changes
from bridge.chat.context import attaching, images
from bridge.chat.context.active import ActivePlace, ChatsActivePlace
from bridge.chat.context.anchors import Selection
from bridge.chat.context.attaching import Part, Wanted
from bridge.chat.context.chips import Chip, Chips
from bridge.chat.context.sources import SourceEditor, Sources
from bridge.chat.context.user_changes import UserChanges
from bridge.panel.drafts import ContextItem, Draft
from bridge.pi.commands import Image
from bridge.transcript.attachments import Attached
from bridge.workspace import uris
from bridge.workspace.files import Files
from bridge.workspace.frozen import FrozenDocuments

_MOST_FOLLOWED = 100
_NO_IMAGES = "this model takes no images"


class Request(NamedTuple):
    """What a prompt is to carry, as of the moment that it was sent."""

    draft: Draft
    documents: FrozenDocuments
    wanted: list[Wanted]
    active: ActivePlace | None

    @property
    def items(self) -> list[ContextItem]:
        return [one for one in self.wanted if isinstance(one, ContextItem)]


class Context:
    def __init__(
        self,
        cwd: Path,
        files: Files,
        changes: Changes,
        editor: SourceEditor,
        active: ChatsActivePlace,
        takes_images: Callable[[], bool],
    ) -> None:
        self.active = active
        # It goes up whenever the chips of an unchanged draft may have changed.
        self.serial = 0
        self._cwd = cwd
        self._files = files
        self._changes = changes
        self._takes_images = takes_images
        self._sources, self._previews = Sources(cwd, editor), Sources(cwd, editor, is_preview=True)
        self._user_changes = UserChanges(files, cwd, changes.seen)
        # The selections in the composer, by the id that their item was given.
        self._followed: dict[str, Selection] = {}
        self._shown_paths: set[Path | None] = set()

    async def chips(self, draft: Draft, has_images: bool, documents: FrozenDocuments) -> Chips:
        """Also begins to follow each selection through edits. For that, its item comes back with an id."""
        context = [self._as_it_is_now(self._follow(item, documents), documents) for item in draft.context]
        wanted = attaching.wanted_by(evolve(draft, context=context), self._cwd, documents)
        items = [one for one in wanted if isinstance(one, ContextItem)]
        self._shown_paths = {uris.to_path(item.uri) or uris.notebook_of(item.uri) for item in items}
        await self._add_notebooks(wanted, documents)
        chips = list(map(self._chip, await attaching.read(wanted, self._cwd, documents, self._previews)))
        warning = _NO_IMAGES if has_images and not self._takes_images() else None
        return Chips(chips[: len(context)], chips[len(context) :], warning)

    def document_changed(self, path: Path) -> bool:
        """Says whether that matters to a chip."""
        if path in self._shown_paths:
            self.serial += 1
        return path in self._shown_paths

    def request(self, draft: Draft, documents: FrozenDocuments, *, with_active_place: bool) -> Request:
        """This does not wait, so it is called as the prompt arrives."""
        context = [self._as_it_is_now(item, documents) for item in draft.context]
        wanted = attaching.wanted_by(evolve(draft, context=context), self._cwd, documents)
        self._shown_paths = set()
        return Request(draft, documents, wanted, self.active.take(context) if with_active_place else None)

    async def read(self, request: Request) -> tuple[list[Attached], list[Image]]:
        """Raises Refusal if something cannot be attached."""
        await self._add_notebooks(request.wanted, request.documents)
        parts = await attaching.read(request.wanted, self._cwd, request.documents, self._sources)
        for part in parts:
            if part.refusal:
                raise part.refusal
        paths = [path for item in request.items if item.text is None and (path := uris.to_path(item.uri))]
        await self._changes.note_attached(paths, request.documents)
        attached = [one for part in parts for one in part.attached]
        attached += [request.active.attached(self._cwd, request.documents)] if request.active else []
        pictures = [*map(images.with_true_type, request.draft.images), *(part.image for part in parts if part.image)]
        return attached, pictures

    async def news(self) -> list[Attached]:
        """What the user has changed in the files that the model has read."""
        return await self._user_changes.notes()

    async def clipboard_image(self) -> Image:
        return await asyncio.to_thread(images.from_clipboard)

    async def _add_notebooks(self, wanted: list[Wanted], documents: FrozenDocuments) -> None:
        for path, text in (await self._files.unsaved_notebooks() if wanted else {}).items():
            documents.add(path, text)

    def _follow(self, item: ContextItem, documents: FrozenDocuments) -> ContextItem:
        if item.id in self._followed or not item.range or not (document := documents.get(item.uri)):
            return item
        item_id = os.urandom(6).hex()
        self._followed = dict(list(self._followed.items())[-_MOST_FOLLOWED:])
        self._followed[item_id] = Selection(document, item.range, item.name)
        return evolve(item, id=item_id)

    def _as_it_is_now(self, item: ContextItem, documents: FrozenDocuments) -> ContextItem:
        selection = self._followed.get(item.id or "")
        return selection.item_in(item, documents) if selection else item

    def _chip(self, part: Part) -> Chip:
        item = part.wanted if isinstance(part.wanted, ContextItem) else None
        if part.image:
            return Chip(part.label, "image", None if self._takes_images() else _NO_IMAGES, item)
        return Chip(part.label, "diagnostics" if item and item.diagnostics else "file", part.warning, item)
