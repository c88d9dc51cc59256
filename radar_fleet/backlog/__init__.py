"""Feature lists: reading them, and writing state back."""
