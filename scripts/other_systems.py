"""Which tests run on the stand-ins for other systems. Both are slow, so each has its own and a few of the server's."""

ON_FOLDING_FILES = [
    "--folding",
    "--timeout=600",
    "tests/systems/test_spelling.py",
    "tests/server/test_undo.py",
    "tests/server/test_live_buffers.py::test_typing_and_pi_s_edit_both_survive",
    "tests/server/test_live_buffers.py::test_a_closed_file_keeps_mode_symlink_bom_and_line_endings",
    "tests/server/test_review.py::test_keep_one_hunk_reject_the_other_and_pi_is_told_once",
]
UNDER_WINE = [
    "tests/systems/test_windows.py",
    "tests/server/test_live_buffers.py::test_a_whole_file_write_keeps_what_was_typed_since_the_read",
    "tests/server/test_review.py::test_keep_one_hunk_reject_the_other_and_pi_is_told_once",
    "tests/server/test_runs.py::test_steering_goes_before_a_follow_up",
    "tests/server/test_undo.py::test_undo_keeps_later_edits_and_can_be_redone",
    "tests/server/test_undo.py::test_rewinding_does_not_bring_back_what_was_rejected",
]
