---
- name: Create the account's folders
  ansible.builtin.file:
    path: "{{ radar_host_account.home }}/{{ item }}"
    state: directory
    mode: "0700"
  loop: ["", .ssh, .local, .local/bin, .local/share]

- name: Authorize the keys
  ansible.builtin.lineinfile:
    path: "{{ radar_host_account.home }}/.ssh/authorized_keys"
    line: "{{ item | trim }}"
    create: true
    mode: "0600"
  loop: "{{ radar_host_keys }}"

- name: Install the agents
  ansible.builtin.include_tasks: agent.yml
  loop: "{{ radar_host_agents | dict2items }}"
  loop_control:
    loop_var: radar_host_agent
