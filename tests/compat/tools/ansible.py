"""Ansible finds plugins by listing directories, and zips up modules for another Python to run."""

REQUIREMENTS = ["ansible-core"]
FILES = {
    "play.yml": """
        - hosts: localhost
          gather_facts: false
          tasks:
            - template: {src: greeting.j2, dest: ./greeting.txt, mode: "0644"}
            - command: cat greeting.txt
              register: result
            - debug: {var: result.stdout}
        """,
    "greeting.j2": "{{ 'hello' | b64encode }} from {{ ansible_playbook_python | dirname }}\n",
}


def use(user):
    user.write(FILES)
    # Its temporary files would otherwise go to the home that the password file names.
    env = {"ANSIBLE_REMOTE_TMP": "$HOME/tmp"}
    user.run("ansible-playbook play.yml", "aGVsbG8= from PREFIX/bin", env=env)
    user.run("ansible-doc --list --type lookup", "ansible.builtin.fileglob")
