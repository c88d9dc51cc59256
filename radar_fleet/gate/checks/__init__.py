"""Running one command on one commit, in a sandbox."""
