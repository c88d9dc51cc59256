"""The words of the domain, as types."""

BUILT_IN_AGENTS = ("claude", "codex", "omp", "hermes")
