"""Keeping secret values out of anything that is stored or shown."""

import json
import re
from collections.abc import Iterable, Mapping

MASK = "[redacted]"

# Shorter values ("1", "true", "test") would mask ordinary words.
SHORTEST = 8

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTHORIZATION|HEADERS", re.I)
_URL_PASSWORD = re.compile(r"://[^/:\s]*:([^/\s]+)@")
_ASSIGNMENT = re.compile(r"""[\s"'{-]*(?:export )?(\w[\w.-]*)["']?\s*[=:](.*)""")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_SETTINGS_SIZE = 64 << 10
# Keys that nobody told us of, such as the login in an agent's own settings, known by their shape.
_KEY_SHAPE = re.compile(r"(?:sk-(?:ant|proj|svcacct|or)-|gh[opsu]_|github_pat_)[\w-]{30,}", re.A)


def secret_values(env: Mapping[str, str]) -> list[str]:
    """The values in `env` that are secret by their variable's name, and passwords in URLs."""
    named = [v for name, v in env.items() if _SECRET_NAME.search(name) and not v.startswith("/")]
    in_urls = [password for value in env.values() for password in _URL_PASSWORD.findall(value)]
    return [value for value in (*named, *in_urls) if len(value) >= SHORTEST]


def secrets_in_files(contents: Iterable[bytes]) -> list[str]:
    """The secret values in small files of settings, such as .env, YAML or indented JSON."""
    found = []
    for data in contents:
        text = data.decode("utf-8-sig", errors="replace") if len(data) < _SETTINGS_SIZE else ""
        for line in filter(None, map(_ASSIGNMENT.match, text.splitlines())):
            quoted = _QUOTED.match(value := line[2].strip())
            bare = value.partition(" #")[0].rstrip(" ,")
            found += secret_values({line[1]: quoted[2] if quoted else bare})
    return found


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for s in secrets if s for form in (s, json.dumps(s)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _KEY_SHAPE.sub(MASK, text)
