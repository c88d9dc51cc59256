"""What a commit must pass before it lands, and the git work of landing it."""
