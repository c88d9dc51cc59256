"""The SQLite file that holds all state, and every write to it."""
