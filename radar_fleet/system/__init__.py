"""Git, processes, files and the sandbox, on the laptop and on hosts alike."""
