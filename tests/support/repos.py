"""Small real git repositories for tests."""

import os
import subprocess
from pathlib import Path

from radar_fleet.system.git import without_git_variables


def git(repo, *args, check=True):
    env = {**without_git_variables(os.environ), "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", "-C", repo, *args], env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(root, files):
    """Write {path: text} under `root`. None deletes; a text that starts with #! is executable."""
    for name, text in files.items():
        path = Path(root, name)
        if text is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


def commit(repo, files, message="Change"):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(path, files=None):
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", "-b", "main")
    git(path, "config", "user.name", "Test User")
    git(path, "config", "user.email", "user@example.invalid")
    commit(path, files or {"README.md": "A project.\n"}, "Start")
    return path
