"""All work on a project's git history: storing, merging, signing and publishing."""
