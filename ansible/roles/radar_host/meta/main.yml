---
galaxy_info:
  author: radar-fleet
  description: Takes a bare Debian or Ubuntu server to a host that is ready for radar
  license: Apache-2.0
  min_ansible_version: "2.14"
  standalone: false
  platforms:
    - name: Debian
      versions: [bookworm]
    - name: Ubuntu
      versions: [noble]
