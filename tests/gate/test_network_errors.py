"""An index that is away is an outage. A package that does not exist, or a red test, is none."""

import pytest

from radar_fleet.gate.checks.network_errors import installer_was_offline, shows_network_trouble

INDEX = "http://127.0.0.1:9"
GO_REFUSED = f'Get "{INDEX}/left/@v/list": dial tcp 127.0.0.1:9: connect: connection refused'

AWAY = {
    "pip": "WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by"
    " 'NewConnectionError('Failed to establish a new connection: Connection refused')': /left/\n"
    "ERROR: No matching distribution found for left",
    "uv": f"error: Failed to fetch: {INDEX}/left/\n  cause: Connection refused (os error 111)",
    "npm": "npm error code ECONNREFUSED\nnpm error syscall connect",
    "cargo": "error: failed to get `left` as a dependency of package `a v0.1.0`\n\n"
    "Caused by:\n  [7] Could not connect to server",
    "go test": f"a.go:2:8: example.com/left@v1.0.0: {GO_REFUSED}",
    "go mod download": f"go: example.com/left@v1.0.0: {GO_REFUSED}",
    "go mod tidy": f"a imports\n\texample.com/left: module example.com/left: {GO_REFUSED}",
    "go, busy": f"go: example.com/left@v1.0.0: reading {INDEX}/left: 503 Service Unavailable",
}
MISSING = {
    "pip": "ERROR: No matching distribution found for left",
    "uv": "error: No solution found when resolving dependencies",
    "npm": f"npm error code E404\nnpm error 404 Not Found - GET {INDEX}/offline-plugin",
    "npm, by an option": "`npm ci --prefer-offline` exited with 1.\nnpm error code E404",
    "npm, versions that clash": "npm error code ERESOLVE\nnpm error Could not resolve dependency:",
    "cargo": "error: no matching package named `left` found",
    "go": f"go: example.com/left@v1.0.0: reading {INDEX}/left/@v/v1.0.0.mod: 404 Not Found",
}
RED = {
    "pytest": "E   ConnectionRefusedError: [Errno 111] Connection refused\n1 failed in 0.1s",
    "npm test": "Error: connect ECONNREFUSED 127.0.0.1:9\nnpm ERR! code ELIFECYCLE",
    "go test": f"--- FAIL: TestShop (0.00s)\n    shop_test.go:9: {GO_REFUSED}",
}


@pytest.mark.parametrize("tool", AWAY)
def test_an_index_that_is_away_is_an_outage(tool):
    assert installer_was_offline(AWAY[tool])


@pytest.mark.parametrize("tool", MISSING)
def test_a_dependency_that_cannot_be_had_is_no_outage(tool):
    assert not shows_network_trouble(MISSING[tool])


@pytest.mark.parametrize("tool", RED)
def test_a_test_that_is_refused_a_connection_is_no_outage(tool):
    assert not installer_was_offline(RED[tool])
