---
# Copy to inventory.yml and fill in. docs/hosts.md describes every variable.
radar_hosts:
  hosts:
    build1:
      ansible_host: build1.example.org
    build2:
      ansible_host: build2.example.org
      ansible_user: ubuntu  # An account that may use sudo.
      radar_host_memory_max: 24G
      radar_host_cpu_quota: 600%
  vars:
    ansible_user: root
    radar_host_user: radar
    radar_host_keys:
      - "{{ lookup('ansible.builtin.file', '~/.ssh/id_ed25519.pub') }}"
    radar_host_agents:
      claude: 2.1.358
      codex: 0.177.4
