# Sets janitor up on access points that have HTCondor already. Put your janitor.toml beside this file.
#   ansible-playbook janitor.yml -e janitor_package=/path/on/the/hosts/janitor.deb
- name: Install and configure janitor
  hosts: access_points
  become: true
  tasks:
    - name: Install the .deb
      ansible.builtin.apt:
        deb: "{{ janitor_package }}"
      when: ansible_facts.os_family == "Debian"

    - name: Install the .rpm
      ansible.builtin.dnf:
        name: "{{ janitor_package }}"
      when: ansible_facts.os_family == "RedHat"

    - name: Write janitor's configuration
      ansible.builtin.copy:
        src: janitor.toml
        dest: /etc/janitor/janitor.toml
        mode: "0644"
        backup: true
        validate: janitor check --config-only --config %s
      notify: Reload janitor

    - name: Ask janitor what HTCondor needs
      ansible.builtin.command: janitor fragment all
      register: fragment
      changed_when: false
      check_mode: false

    - name: Write HTCondor's configuration
      ansible.builtin.copy:
        content: "{{ fragment.stdout }}\n"
        dest: /etc/condor/config.d/99-janitor-site.conf
        mode: "0644"
      notify: Reconfigure HTCondor

    - name: Apply both before the test
      ansible.builtin.meta: flush_handlers

    - name: Test the set-up
      ansible.builtin.command: janitor check
      changed_when: false

  handlers:
    # The first limits also need one `condor_restart -schedd`, at a time that suits you.
    - name: Reconfigure HTCondor
      ansible.builtin.command: condor_reconfig

    # The service module would also start a janitor that you have stopped.
    - name: Reload janitor
      ansible.builtin.command: systemctl try-reload-or-restart janitor
