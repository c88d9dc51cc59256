"""Telling from a path what part a file plays in the usual test layouts."""

import re

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|e2e|testdata|golden|__(tests|mocks|snapshots|fixtures)__"
    r"|[^/]+[-_]tests?)/",
    re.I,
)
_CASE = re.compile(
    r"(^|/)(tests?([-_][^/]*)?\.(py|sh|bash|[cm]?[jt]s|c|cc|cpp|rs)"
    r"|[^/]+[-_.](tests?\.\w+|spec\.([cm]?[jt]sx?|rb|lua|sh))|[^/]+\.(bats|t))$"
    r"|(^|/)(tests/[^/]+\.rs|(test|__tests__)/[^/]+\.[cm]?[jt]sx?)$"
)
_EXPECTATION = re.compile(r"(^|[/_.-])(expected|golden)([/_.-]|$)|\.snap$")

_SETTINGS = re.compile(
    r"(^|/)("
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc"
    r"|(site|user)customize\.py|[^/]+\.pth|\.?ruff\.toml|\.?mypy\.ini|\.flake8|pyrightconfig\.json"
    r"|(GNU)?[Mm]akefile|[^/]+\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|CMakeLists\.txt"
    r"|(jest|vitest|vite|ava|playwright|cypress|karma|eslint|babel)\.(conf(ig)?|setup|workspace)\..+"
    r"|setupTests\..+|\.(mocharc|nycrc|c8rc|taprc|eslintrc|babelrc)(\..+)?|\.eslintignore"
    r"|tsconfig[^/]*\.json|\.npmrc|node\.config\.json|\.yarnrc(\.yml)?|bunfig\.toml"
    r"|\.cargo/config(\.toml)?|\.config/nextest\.toml|\.?clippy\.toml|rust-toolchain(\.toml)?"
    r"|\.prettier(ignore|rc(\..+)?)|biome\.jsonc?|turbo\.json|\.?pylintrc|\.?rustfmt\.toml"
    r"|go\.work|\.golangci\.\w+|\.shellcheckrc|\.rspec|phpunit\.xml(\.dist)?"
    r")$"
    # These would be found in place of the runner itself.
    r"|^(src/)?(_?pytest|unittest|pluggy|doctest|coverage|mypy|ruff)(\.pyc?$|/)"
    r"|(^|/)(node_modules|\.venv)/|\.(dist|egg)-info/entry_points\.txt$"
)

_LOADED = re.compile(r"(\.pyc?|_test\.go|\.[cm]?[jt]sx?)$")

# A new test that does one of these changes how the others run.
_REACHES_OUT = {
    ".go": r"^func (TestMain|init)\(",
    ".py": r"^(\w+(\.\w+|\[.*\])+ *=[^=]|setattr\(|.*\bpatch\b.*\.start\(\)|def load_tests\()"
    r"|^pytest_plugins\b|\b(os\._exit|pytest\.exit|atexit)\b",
    "s": r"\bprocess\.(exit|on)\b|\b(it|test|describe)\.only\b",  # JavaScript and TypeScript
}


def is_case(path: str) -> bool:
    """A file that a runner finds by its name, and runs."""
    return bool(_CASE.search(path))


def is_test(path: str) -> bool:
    """A test, or a helper or an expected result of one."""
    return is_case(path) or bool(_TEST_FOLDER.search(path) or _EXPECTATION.search(path))


def shares_a_process(path: str) -> bool:
    """Code that a runner may load beside other tests, where it could change their result."""
    return is_test(path) and bool(_LOADED.search(path))


def is_settings(path: str) -> bool:
    """A file that decides, by being there, what a runner runs or what counts as a pass."""
    return bool(_SETTINGS.search(path))


def reaches_out(path: str, text: str) -> bool:
    if "__mocks__/" in path:
        return True
    patterns = (pattern for end, pattern in _REACHES_OUT.items() if path.endswith(end))
    return any(re.search(pattern, text, re.M) for pattern in patterns)
