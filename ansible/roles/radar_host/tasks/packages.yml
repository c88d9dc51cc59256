---
- name: Check the server's Python
  ansible.builtin.assert:
    that: ansible_facts.python_version is version("3.10", ">=")
    fail_msg: A host needs Python 3.10 or later. Use Debian 12, Ubuntu 22.04 or a later release.
    quiet: true

# Debian's npm conflicts with a Node.js from anywhere else, so one that is there is kept.
- name: Look for npm and sudo
  ansible.builtin.shell: command -v npm; command -v sudo
  register: radar_host_found
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install packages with apt
  ansible.builtin.apt:
    name: >-
      {{ (radar_host_base_packages + radar_host_packages
          + (radar_host_session_packages if ansible_facts.service_mgr == "systemd" else [])
          + radar_host_agents | map("extract", radar_host_catalog, "debian") | flatten)
         | difference(["nodejs", "npm"] if "/npm" in radar_host_found.stdout else []) }}
    install_recommends: false
    update_cache: true

- name: Ask whether AppArmor restricts user namespaces
  ansible.builtin.shell: >-
    grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns
    && ! grep -qs --exclude=radar-bwrap /usr/bin/bwrap /etc/apparmor.d/*
  register: radar_host_restricted
  check_mode: false
  changed_when: false
  failed_when: false

- name: Let bubblewrap create them, for the agents' own sandboxes
  ansible.builtin.copy:
    dest: /etc/apparmor.d/radar-bwrap
    content: |
      abi <abi/4.0>,
      profile radar-bwrap /usr/bin/bwrap flags=(unconfined) {
        userns,
      }
    mode: "0644"
  when: radar_host_restricted.rc == 0
  notify: Reload AppArmor
