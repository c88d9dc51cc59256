---
- name: Create the folder that lists lingering accounts
  ansible.builtin.file:
    path: /var/lib/systemd/linger
    state: directory
    mode: "0755"

# The file is all that loginctl stores, so this also works in an image that has not booted yet.
- name: Keep the account's processes after it logs out
  ansible.builtin.copy:
    dest: /var/lib/systemd/linger/{{ radar_host_user }}
    content: ""
    mode: "0644"
  notify: Start lingering

- name: Create the folders for systemd's settings
  ansible.builtin.file:
    path: /etc/systemd/system/{{ item }}
    state: directory
    mode: "0755"
  loop:
    - user-{{ radar_host_account.uid }}.slice.d
    - user@{{ radar_host_account.uid }}.service.d

- name: Limit memory, CPU and processes
  ansible.builtin.copy:
    dest: /etc/systemd/system/user-{{ radar_host_account.uid }}.slice.d/radar.conf
    content: |
      [Slice]
      MemoryMax={{ radar_host_memory_max }}
      CPUQuota={{ radar_host_cpu_quota }}
      TasksMax={{ radar_host_tasks_max }}
    mode: "0644"
  notify: Reload systemd

# Before version 252, systemd accepts a user scope's CPUQuota and does not enforce it.
- name: Let the account limit each attempt
  ansible.builtin.copy:
    dest: /etc/systemd/system/user@{{ radar_host_account.uid }}.service.d/radar.conf
    content: |
      [Service]
      Delegate=cpu memory pids
    mode: "0644"
  notify: Reload systemd

- name: Limit open files and core dumps
  ansible.builtin.copy:
    dest: /etc/security/limits.d/radar.conf
    content: |
      {{ radar_host_user }} - nofile {{ radar_host_open_files }}
      {{ radar_host_user }} soft core 0
    mode: "0644"
