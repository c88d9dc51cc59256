"""Finding work that passes only because it changed its tests."""
