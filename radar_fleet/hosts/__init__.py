"""The laptop's end of the link to each host."""
