---
# Ansible needs acl and sudo to act as the account, which itself gets no sudo rights.
radar_host_base_packages:
  [acl, bubblewrap, ca-certificates, git, procps, python3-psutil, python3-venv, sudo]

# Without these two, a login gets no user manager: no limits, and no scopes for the launcher.
radar_host_session_packages: [dbus-user-session, libpam-systemd]

# npm runs no install scripts here, apart from the one that puts a package's own binary in place.
radar_host_catalog:
  claude:
    debian: [nodejs, npm, socat]
    npm: "@anthropic-ai/claude-code"
    script: "@anthropic-ai/claude-code/install.cjs"
    programs: [node_modules/.bin/claude]
  codex:
    debian: [nodejs, npm]
    npm: "@openai/codex"
    programs: [node_modules/.bin/codex]
  omp:
    debian: [nodejs, npm]
    npm: "@oh-my-pi/pi-coding-agent"
    beside: [bun@1.5.0]
    script: bun/install.js
    programs: [node_modules/.bin/omp, node_modules/.bin/bun]
  hermes:
    debian: []
    pip: hermes-agent[mcp]
    programs: [bin/hermes]
