"""What agents and checks run in: installed dependencies, toolchains and the sandbox."""
