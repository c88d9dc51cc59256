---
- name: Reload AppArmor
  ansible.builtin.command: apparmor_parser --replace /etc/apparmor.d/radar-bwrap
  changed_when: true

- name: Reload systemd
  ansible.builtin.systemd:
    daemon_reload: true
  when: ansible_facts.service_mgr == "systemd"

- name: Start lingering
  ansible.builtin.command:
    argv: [loginctl, enable-linger, "{{ radar_host_user }}"]
  changed_when: true
  when: ansible_facts.service_mgr == "systemd"
