"""The code that runs on hosts: the resident worker and a keeper per attempt."""
