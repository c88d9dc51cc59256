"""What a commit must pass before it lands."""
