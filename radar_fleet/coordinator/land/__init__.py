"""Merging verified work, gating the result, and moving the branches."""
