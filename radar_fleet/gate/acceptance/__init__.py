"""Reading a command before it runs."""
