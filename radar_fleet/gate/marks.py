"""What a reader of a task's evidence should know. Those that list names add ": a, b"."""

FLAKY = "flaky: red beside other checks, green alone"
PASSED_BEFORE = "its command passed before the work"
OWN_TEST = "the agent wrote its test"
INLINE_REMOVED = "inline tests removed"
INLINE_CHANGED = "inline tests changed"
TESTS_CHANGED = "tests changed"
TESTS_DELETED = "tests deleted"
