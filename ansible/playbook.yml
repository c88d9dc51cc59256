---
- name: Prepare servers to run agents for radar
  hosts: radar_hosts
  become: true
  gather_facts: false  # A bare server has no Python yet. The role installs it, then gathers.
  roles:
    - radar_host
