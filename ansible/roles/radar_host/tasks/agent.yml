---
# Each version has a folder of its own, so an upgrade does not disturb an attempt that is running.
- name: Install {{ radar_host_agent.key }}
  vars:
    radar_host_entry: "{{ radar_host_catalog[radar_host_agent.key] }}"
    radar_host_folder: >-
      {{ radar_host_account.home }}/.local/share/radar-agents/{{ radar_host_agent.key }}-{{ radar_host_agent.value }}
  block:
    - name: Install the package of {{ radar_host_agent.key }}
      ansible.builtin.command:
        argv: [bash, -s, "{{ radar_host_folder }}"]
        stdin: "{{ lookup('ansible.builtin.template', 'install-agent.sh.j2') }}"
        chdir: /
        creates: "{{ radar_host_folder }}/installed"

    - name: Link the programs of {{ radar_host_agent.key }}
      ansible.builtin.file:
        src: "{{ radar_host_folder }}/{{ item }}"
        dest: "{{ radar_host_account.home }}/.local/bin/{{ item | basename }}"
        state: link
        force: true
        follow: false
      loop: "{{ radar_host_entry.programs }}"
