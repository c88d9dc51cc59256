"""Handing an open task to an agent on a host."""
