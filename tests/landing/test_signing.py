"""Landed commits are the user's, and nothing of the user's can stall them."""

import subprocess

import pytest

from tests.support.repos import write

pytestmark = pytest.mark.anyio


def sign_with_ssh(yard, passphrase):
    key = yard.root / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key], check=True)
    write(yard.root, {"signers": f"user@example.invalid {key.with_suffix('.pub').read_text()}"})
    yard.git("config", "gpg.format", "ssh")
    yard.git("config", "gpg.ssh.allowedSignersFile", yard.root / "signers")
    yard.git("config", "user.signingKey", key)
    yard.git("config", "commit.gpgSign", "true")


async def test_landed_commits_are_signed_if_the_users_are(yard):
    for name in "ab":
        await yard.passed({name: name})
    sign_with_ssh(yard, "")
    await yard.restart()
    await yard.land()
    assert yard.git("log", "--format=%G?").split() == ["G", "G", "N"]


async def test_a_locked_key_pauses_the_project_before_any_work(yard, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    sign_with_ssh(yard, "a passphrase")
    await yard.prepare()
    assert "signing does not work unattended" in (await yard.pause()).reason
    yard.git("config", "commit.gpgSign", "false")
    await yard.restart()
    await yard.prepare()
    assert not await yard.pause()


async def test_a_signer_that_waits_is_given_up_on(yard, monkeypatch):
    monkeypatch.setattr("radar_fleet.repo.signing.SIGNING_TIMEOUT", 0.5)
    write(yard.root, {"signer": "#!/bin/sh\nexec sleep 2\n"})
    yard.git("config", "gpg.program", yard.root / "signer")
    yard.git("config", "commit.gpgSign", "true")
    await yard.prepare()
    assert "took over" in (await yard.pause()).reason


async def test_a_key_that_goes_away_in_the_night_lands_nothing_unsigned(yard):
    task = await yard.passed({"a": "a"})
    sign_with_ssh(yard, "")
    await yard.restart()
    await yard.prepare()
    (yard.root / "key").unlink()
    await yard.land()
    assert await yard.pause() and await yard.fates(task) == [("verified", 0)]


async def test_broken_hooks_and_a_missing_identity_do_not_stop_a_landing(yard):
    await yard.passed({"a": "a"})
    hooks = ("pre-commit", "commit-msg", "post-merge", "reference-transaction")
    write(yard.repo / ".git/hooks", dict.fromkeys(hooks, "#!/bin/sh\ntouch ran\nexit 1\n"))
    yard.git("config", "--remove-section", "user")
    yard.git("config", "user.useConfigOnly", "true")
    await yard.land()
    assert yard.git("log", "-1", "--format=%an") == "radar" and yard.files() == {"a"}
    assert not (yard.repo / "ran").exists()
