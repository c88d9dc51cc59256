"""Finding what would spoil the night, before it starts."""
