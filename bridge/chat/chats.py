"""The open chats of one server: opening and closing them, and finding the one that a request means."""

import asyncio
import contextlib
import gc
import os
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import OPEN_CHATS
from bridge.base.spelling import real_path
from bridge.base.tasks import Tasks
from bridge.changes.changed_files import ChangedFile
from bridge.chat import session_files, stored_sessions
from bridge.chat.attention import STANDING_TEXTS
from bridge.chat.chat import Chat
from bridge.chat.context.active import ActivePlace
from bridge.chat.editor import Editor
from bridge.chat.services import Services
from bridge.chat.settings import Settings
from bridge.chat.stored.finding import find_stored, records_elsewhere
from bridge.chat.stored.folders import ChatFolder
from bridge.chat.stored.record import ChatRecord
from bridge.chat.stored_sessions import StoredSession
from bridge.lasting.sockets import VERSION
from bridge.panel.drafts import ContextItem
from bridge.pi import commands, sessions
from bridge.pi.pool import Pool
from bridge.workspace.file_index import FileIndex
from bridge.workspace.files import Files
from bridge.workspace.frozen import FrozenDocuments

_FINISHING = (
    "Its chat opens here when it has ended. `pi-bridge status` shows whether it waits for an answer, and "
    "`pi-bridge stop` ends it. An editor with its version and flags that you open beside this one takes it over."
)


class Chats:
    def __init__(self, editor: Editor, files: Files, pool: Pool) -> None:
        self._services = Services(editor, files, pool)
        # The most recently used comes last.
        self._chats: dict[str, Chat] = {}
        self._indexes: dict[Path, FileIndex] = {}
        # One opens at a time, so that two requests cannot put two chats on one session.
        self._opening = asyncio.Lock()
        # Likewise, so that two commands that find no chat do not open one each.
        self._finding = asyncio.Lock()
        # The folder under whose name the chats are stored.
        self.workspace = Path.cwd()
        self._tasks = Tasks()
        self._restoring: asyncio.Task[object] | None = None
        self._adopting: asyncio.Task[None] | None = None
        # The chats of this workspace whose runs another server is finishing.
        self._finishing: list[ChatRecord] = []
        self._mentioned: set[tuple[str, str | None]] = set()
        files.documents.listeners.append(self._on_document_change)

    def __iter__(self) -> Iterator[Chat]:
        return iter(list(self._chats.values()))

    @property
    def settings(self) -> Settings:
        return self._services.settings

    def configure(self, settings: Settings) -> None:
        self._services.settings = settings
        if not settings.spare and self._chats:
            self._services.pool.drop_spare()
        for chat in self:
            chat.settings_changed()

    @contextlib.contextmanager
    def new_editor(self, workspace: Path, roots: list[Path]) -> Iterator[None]:
        """Its settings are to be applied meanwhile."""
        services = self._services
        self.workspace, services.roots, services.settings = workspace, roots, Settings()
        yield
        for chat in self:
            chat.editor_came()
        services.files.left_behind.editor_came(services.pool.deadlines.reload)
        if taken_over := [chat for chat in self if chat.is_working]:
            self._tasks.spawn(self._release_left_files_after(taken_over))
        self._restoring = self._tasks.spawn(self._restore())

    def editor_left(self) -> None:
        """The runs go on without it."""
        self._stop_adopting()
        self._services.active_place = None
        self._services.files.editor_left()
        for chat in self:
            chat.keep_settings_for_run()
            chat.forget_editor()
            self._tasks.spawn(chat.editor_left(VERSION))

    @property
    def is_working(self) -> bool:
        return any(chat.is_working for chat in self)

    @property
    def would_outlive_editor(self) -> bool:
        return self._services.keeps_running and self.is_working

    def describe_work(self) -> list[str]:
        states = [chat.state() for chat in self if chat.is_working]
        lines = [f"{one.title}: {STANDING_TEXTS['waiting'] if one.needs_answer else one.activity}" for one in states]
        awaited = dict.fromkeys(self._services.files.left_behind.awaited)
        return lines + [f"An edit waits for an editor, since {path} had unsaved changes." for path in awaited]

    async def stop_unattended(self, reason: str) -> None:
        await asyncio.gather(*(chat.stop_unattended(reason) for chat in self))

    async def wait_until_restored(self) -> None:
        if self._restoring:
            await asyncio.wait([self._restoring])

    def change_roots(self, added: list[Path], removed: list[Path]) -> None:
        """Follow the editor's workspace folders."""
        self._services.roots = [root for root in self._services.roots if root not in removed] + added

    def set_active_place(self, item: ContextItem | None, documents: FrozenDocuments) -> None:
        self._services.active_place = ActivePlace(item, documents) if item else None
        for chat in self:
            chat.state_may_have_changed()

    def get(self, chat_id: str) -> Chat:
        if chat_id not in self._chats:
            raise BadInput(f"There is no open chat {chat_id}. Open one with pi/openChat.")
        return self._chats[chat_id]

    def use(self, chat_id: str) -> Chat:
        """Like `get`, and make it the chat that commands go to when they name none."""
        chat = self.get(chat_id)
        self._chats[chat_id] = self._chats.pop(chat_id)
        if not chat.is_dormant:
            chat.note_used()
        return chat

    def latest(self, near: Path | None = None) -> Chat | None:
        """The last used chat; of those that work on `near`, if that is in a workspace folder.

        An earlier editor's chat counts only if it has something pending. Otherwise the user expects a new one.
        """
        root = self._root_of(near)
        for chat in (chat for chat in reversed(self._chats.values()) if not chat.is_dormant or chat.is_pending):
            if root in (None, chat.cwd) or (near and near.is_relative_to(chat.cwd)):
                return chat
        return None

    async def latest_or_new(self, near: Path | None) -> Chat:
        async with self._finding:
            await self.wait_until_restored()
            return self.use((self.latest(near) or await self.open(self.folder_for(near))).id)

    async def changes_in(self, path: Path | None) -> list[tuple[Chat, ChangedFile]]:
        """Each chat's unreviewed changes to a file, as of its present text."""
        return [(chat, file) for chat in self if path and (file := await chat.current_changes_in(path))]

    def folder_for(self, path: Path | None = None) -> Path:
        """Where a new chat about a file should work."""
        if root := self._root_of(path) or next(iter(self._services.roots), None):
            return root
        here = real_path(Path.cwd())
        # An editor started from a launcher is in / or the home folder, which is no project.
        is_project = here not in (real_path(Path.home()), Path(here.anchor))
        if not path or not path.is_absolute() or (is_project and path.is_relative_to(here)):
            return here
        return path.parent

    async def list_sessions(
        self, cwd: Path | None, query: str = "", *, everywhere: bool = False
    ) -> list[StoredSession]:
        arguments = self._services.pool.launcher.arguments
        return await stored_sessions.list_sessions(cwd or self.folder_for(), arguments, query, everywhere=everywhere)

    async def rename_session(self, file: Path, name: str) -> None:
        if chat := await self._own_chat_on(file):
            await chat.send_command(commands.SetSessionName(name))
        else:
            await session_files.rename(file, name, self._services.pool)

    async def delete_session(self, file: Path) -> bool:
        """Says whether it is in the trash."""
        if chat := await self._own_chat_on(file):
            if chat.is_working or chat.has_commands or not chat.saved_draft.draft.is_empty:
                raise Refusal("That session's chat is working or has a draft. Close it first.")
            await self.close(chat)
            self._services.editor.chats_changed()
        return await asyncio.to_thread(session_files.delete, file, self._services.files.journal)

    async def last_or_newest_session(self) -> Chat:
        """The last used chat, of an earlier editor too, or else one on the folder's newest session."""
        await self._look_again()
        if chat := next((chat for chat in reversed(self._chats.values()) if chat.has_content), None):
            return self.use(chat.id)
        if not (found := [one for one in await self.list_sessions(None) if not one.other_folder]):
            raise Refusal("There is no chat to continue in this folder.")
        return await self.open(session_file=Path(found[0].session_file))

    async def continue_here(self, cwd: Path | None, session_file: Path) -> Chat:
        """Open a copy of another folder's session."""
        cwd, services = cwd or self.folder_for(), self._services
        copy = await session_files.copy_to(cwd, session_file, services.pool, services.files.journal)
        chat = await self.open(cwd, copy)
        await session_files.bring_draft(session_file, chat.put_in_composer, chat.store)
        return chat

    async def open(self, cwd: Path | None = None, session_file: Path | None = None, *, needs_pi: bool = True) -> Chat:
        """Open a new or a stored session. One that is open already gives its chat, as two writers would fork it."""
        if session_file and not self._chat_on(session_file):
            await self._look_again()
        async with self._opening:
            stored = homeless = None
            if session_file:
                if chat := self._chat_on(session_file):
                    await chat.follow_session_file()
                    chat.wake()
                    return self.use(chat.id)
                await session_files.require_no_run_elsewhere(session_file, set(self._chats))
                header = await asyncio.to_thread(sessions.read_header, session_file)
                if header.cwd and not os.path.isdir(header.cwd):
                    homeless = session_file
                else:
                    stored, cwd = (session_file, header), real_path(header.cwd) if header.cwd else cwd
            cwd = cwd or self.folder_for()
            if len(self._chats) >= OPEN_CHATS:
                raise Refusal(f"{OPEN_CHATS} chats are open, which is the limit. Close one first.")
            if not cwd.is_dir():
                raise Refusal(f"Cannot open a chat in {cwd}: there is no such folder.")
            chat = self._new_chat(cwd, ChatFolder.new(self.workspace))
            await chat.open(stored, needs_pi=needs_pi)
            self._chats[chat.id] = chat
            if homeless:
                chat.spawn(chat.offer_to_continue(homeless))
            chat.spawn(self._mention_finishing(chat))
            return chat

    async def open_or_new(self, cwd: Path | None, session_file: Path | None, *, needs_pi: bool = True) -> Chat:
        """Like `open`, but fall back on a new chat: an unprompted one has no file, and a folder may be gone."""
        try:
            return await self.open(cwd, session_file, needs_pi=needs_pi)
        except Refusal as error:
            chat = await self.open(cwd if cwd and cwd.is_dir() else None, needs_pi=needs_pi)
            if session_file and session_file.exists():
                chat.report(error, "This is a new chat. The earlier one could not be opened")
            return chat

    async def close(self, chat: Chat, *, is_for_good: bool = True) -> None:
        if self._chats.pop(chat.id, None):
            await chat.close(is_for_good=is_for_good)
            # Callbacks tie a chat's parts into cycles, and full collections are otherwise kept rare.
            asyncio.get_running_loop().call_later(0.1, gc.collect)
        if all(other.cwd != chat.cwd for other in self):
            self._indexes.pop(chat.cwd, None)

    async def close_all(self) -> None:
        """They stay stored, for the next editor."""
        await self.wait_until_restored()
        self._stop_adopting()
        for chat in self:
            chat.keep_settings_for_run()
        await asyncio.gather(*(chat.editor_left(VERSION) for chat in self))
        await asyncio.gather(*(self.close(chat, is_for_good=False) for chat in self))

    def _new_chat(self, cwd: Path, folder: ChatFolder) -> Chat:
        index = self._indexes.setdefault(cwd, FileIndex(cwd))
        return Chat(self._services, cwd, folder, index, lambda file: chat.id if (chat := self._chat_on(file)) else None)

    async def _release_left_files_after(self, chats: list[Chat]) -> None:
        await asyncio.gather(*(chat.wait_for_end_of_run() for chat in chats))
        if not any(chat.is_working for chat in chats):
            self._services.files.left_behind.runs_ended()

    async def _restore(self) -> None:
        await self._take_stored()
        if self._finishing:
            if chat := next(reversed(self._chats.values()), None):
                chat.spawn(self._mention_finishing(chat))
            self._adopting = self._tasks.spawn(self._adopt_finished())

    async def _look_again(self) -> None:
        """Another editor on this workspace may have left chats since ours came."""
        while self._restoring and not self._restoring.done():
            await self.wait_until_restored()
        self._restoring = self._tasks.spawn(self._take_stored())
        if await asyncio.shield(self._restoring):
            self._services.editor.chats_changed()

    async def _take_stored(self) -> bool:
        """Open the stored chats that no other server has, and say whether there were any."""
        room = OPEN_CHATS - 1 - len(self._chats)
        free, self._finishing = await asyncio.to_thread(find_stored, self.workspace, set(self._chats), max(room, 0))
        restored: list[Chat] = []
        for folder, record in free:
            cwd, file = Path(record.cwd), record.session_file and real_path(record.session_file)
            is_taken = file and any(chat.is_on(file) for chat in (*self, *restored))
            if is_taken or not cwd.is_dir():  # What was typed in it is still wanted.
                cwd, record = cwd if cwd.is_dir() else self.folder_for(), evolve(record, session_file=None)
            if record.session_file or record.has_text or not (is_taken or file):
                restored.append(chat := self._new_chat(cwd, folder))
                await chat.restore(record)
            else:
                folder.delete()
        self._chats = {chat.id: chat for chat in restored} | self._chats
        return bool(restored)

    async def _adopt_finished(self) -> None:
        while self._finishing:
            await asyncio.sleep(self._services.pool.deadlines.unattended_poll)
            await self._look_again()

    def _stop_adopting(self) -> None:
        if self._adopting:
            self._adopting.cancel()

    async def _mention_finishing(self, chat: Chat) -> None:
        await self.wait_until_restored()
        if other := next((record for record in self._finishing if record.is_working), None):
            which = "Another pi-bridge" if other.left_to == VERSION else f"pi-bridge {other.left_to}, another version,"
            if (chat.id, other.session_file) not in self._mentioned:
                self._mentioned.add((chat.id, other.session_file))
                chat.notice(f"{which} is finishing a run here", _FINISHING)

    async def _own_chat_on(self, session_file: Path) -> Chat | None:
        await self.wait_until_restored()
        if await asyncio.to_thread(records_elsewhere, session_file, set(self._chats)):
            raise Refusal("That session is open in another editor. Close its chat there first.")
        return self._chat_on(session_file)

    def _chat_on(self, session_file: Path) -> Chat | None:
        return next((chat for chat in self if chat.is_on(session_file)), None)

    def _root_of(self, path: Path | None) -> Path | None:
        around = [root for root in self._services.roots if path and path.is_relative_to(root)]
        return max(around, key=lambda root: len(root.parts), default=None)

    def _on_document_change(self, path: Path) -> None:
        for chat in self._chats.values():
            chat.document_changed(path)
