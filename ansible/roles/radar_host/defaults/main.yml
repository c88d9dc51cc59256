---
# The unprivileged account that agents run as.
radar_host_user: radar

# Public keys that may log in to it, one line each. Keys that are already there stay.
radar_host_keys: []

# Agent CLIs to install, as name: exact version. The names are claude, codex, omp and hermes.
radar_host_agents: {}

# More Debian packages, such as what your projects need to build.
radar_host_packages: []

# Limits on everything that the account runs, in systemd's notation. An empty quota sets none.
radar_host_memory_max: 90%
radar_host_cpu_quota: ""
radar_host_tasks_max: 16384
radar_host_open_files: 65536

# Variables for apt, npm and pip, such as a proxy or a certificate bundle.
radar_host_environment: {}
