---
- name: Check the account and its keys
  ansible.builtin.assert:
    that:
      - radar_host_user != "root"
      - radar_host_keys is not string and radar_host_keys | length > 0
      - radar_host_keys | select("search", "PRIVATE KEY") | list | length == 0
    fail_msg: Set radar_host_keys to a list of public keys, and radar_host_user to anyone but root.
    quiet: true

- name: Check the agents
  ansible.builtin.assert:
    that:
      - item.key in radar_host_catalog
      - item.value | string is match("\d+\.\d+\.\d+[\w.-]*$")
    fail_msg: >-
      radar_host_agents takes {{ radar_host_catalog | join(", ") }}, each with a version like 1.2.3.
    quiet: true
  loop: "{{ radar_host_agents | dict2items }}"

- name: Look for Python
  ansible.builtin.raw: test -x /usr/bin/python3 && /usr/bin/python3 -c 'import apt'
  register: radar_host_python
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install Python, which every other task needs
  when: radar_host_python.rc != 0
  block:
    - name: Install Python with apt
      ansible.builtin.raw: >-
        export DEBIAN_FRONTEND=noninteractive
        {% for name, value in radar_host_environment.items() %}{{ name }}={{ value | quote }} {% endfor %}
        && apt-get update -qq && apt-get install -qq --no-install-recommends python3 python3-apt
      changed_when: true

    - name: Report what check mode cannot see
      ansible.builtin.debug:
        msg: Python would be installed. Without it, nothing more can be checked on this server.
      changed_when: true
      when: ansible_check_mode

- name: Prepare the server
  when: radar_host_python.rc == 0 or not ansible_check_mode
  environment: "{{ radar_host_environment }}"
  block:
    - name: Gather facts
      ansible.builtin.setup:
        gather_subset: ["!all", min]

    - name: Install packages
      ansible.builtin.import_tasks: packages.yml

    - name: Create the account
      ansible.builtin.user:
        name: "{{ radar_host_user }}"
        shell: /bin/bash
        # No password matches "*". The default, "!", also locks out keys where sshd runs without PAM.
        password: "*"
        update_password: on_create
      register: radar_host_account

    # In check mode, an account that would be created has no home or id to compare with.
    - name: Set lingering and limits
      ansible.builtin.import_tasks: session.yml
      when: radar_host_account.uid is defined

    # As the account, not as root: agents write in this home, and could point a link anywhere.
    - name: Add the keys and the agents
      ansible.builtin.import_tasks: home.yml
      become: true
      become_user: "{{ radar_host_user }}"
      when:
        - radar_host_account.uid is defined
        - not ansible_check_mode or "/sudo" in radar_host_found.stdout
