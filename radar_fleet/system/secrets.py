"""Keeping secret values out of anything that is stored or shown."""

import json
import re
from collections.abc import Iterable, Mapping

MASK = "[redacted]"

# Shorter values ("1", "true", "test") would mask ordinary words.
SHORTEST = 8

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTHORIZATION|HEADERS", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def secret_values(env: Mapping[str, str]) -> list[str]:
    """The values in `env` that are secret by their variable's name, and passwords in URLs."""
    named = [v for name, v in env.items() if _SECRET_NAME.search(name) and not v.startswith("/")]
    in_urls = [password for value in env.values() for password in _URL_PASSWORD.findall(value)]
    return [value for value in (*named, *in_urls) if len(value) >= SHORTEST]


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for s in secrets if s for form in (s, json.dumps(s)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text
