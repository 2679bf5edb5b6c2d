"""Sizes past which work is refused. docs/safety.md lists them for users."""

KIB = 1024
MIB = 1024 * KIB

PI_RECORD_BYTES = 256 * MIB
EDITOR_MESSAGE_BYTES = 128 * MIB
FILE_BYTES = 32 * MIB
CONTEXT_BYTES = 256 * KIB
JOURNAL_BYTES = 512 * MIB
OPEN_CHATS = 32
