"""Telling from a failed command's output that it could not reach what it downloads from."""

import re

_CODES = r"E(NOTFOUND|AI_AGAIN|CONNREFUSED|CONNRESET|TIMEDOUT|NETUNREACH|HOSTUNREACH|50[234])\b"
_UNREACHABLE = re.compile(
    r"could(n't| not) (resolve (host|proxy)|connect)|failure in name resolution|no such host"
    r"|name or service not known|dns error|(network|host) is unreachable|no route to host"
    r"|connection (refused|reset|timed out|broken|aborted)|(failed|unable) to (connect|establish)"
    r"|(read|operation|request) timed out|i/o timeout|error sending request|ConnectionRefused"
    r"|bad gateway|service unavailable|gateway time-?out|too many (requests|50[0234] error)"
    rf"|returned error: 50[234]|\b{_CODES}|\b(is|are|be) offline\b",
    re.I,
)
# What package managers print when they give up on a download, and tests do not.
_INSTALLER_GAVE_UP = re.compile(
    rf"^[^\S\n]*(npm (error|ERR!) (code {_CODES}|network)|ERR_PNPM_\w*FETCH"
    r"|error: failed to (download|get `)|(error:|\u00d7) Failed to (fetch|download)"
    r"|(go: )?(\S+: )?(\S+@v\S+|module \S+): (Get|reading) "
    r"|WARNING: Retrying \(Retry\(total=0,|\[ERROR\] .*Could not transfer artifact)",
    re.M,
)


def shows_network_trouble(output: str) -> bool:
    """For a setup, which does little but download."""
    return bool(_UNREACHABLE.search(output))


def installer_was_offline(output: str) -> bool:
    """For any command. A test may well be refused a connection through the work's own fault."""
    return bool(_INSTALLER_GAVE_UP.search(output)) and shows_network_trouble(output)
