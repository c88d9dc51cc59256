# shellcheck shell=bash
# Set-up shared by deploy/quickstart, tests/run and .ci/run. Source it from the checkout's root.

# sshd and nft live here, which an ordinary user's PATH leaves out.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# need_programs PROGRAM[:PACKAGE]...   (a PROGRAM that starts with / may be any file)
# Looks for the program, not the package, so that a Node from nvm or a Cargo from rustup counts.
need_programs() {
    local entry missing=()
    for entry in "$@"; do
        [[ $entry == /* && -e ${entry%%:*} ]] || command -v "${entry%%:*}" >/dev/null ||
            missing+=("${entry##*:}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
    local answer
    command -v apt-get >/dev/null ||
        fail "Install what Debian calls $*, then run this again."
    if ((EUID == 0)); then
        bash deploy/install-packages "$@"
    elif [[ -t 0 ]] && command -v sudo >/dev/null &&
        read -r -p "Install $* with sudo? No service is started. [y/N] " answer &&
        [[ $answer == [yY]* ]]; then
        sudo bash deploy/install-packages "$@"
    else
        fail "Missing packages. As root, run: $(printf %q "$PWD/deploy/install-packages") $*"
    fi
}

is_recent_python() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

create_venv() {
    local python
    for python in python3 python3.{14,13,12,11} ""; do
        [[ $python ]] || fail "Python 3.11 or later is needed, and none is on PATH."
        if is_recent_python "$python"; then break; fi
    done
    "$python" -c 'import ensurepip' 2>/dev/null ||
        install_packages "$("$python" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')"
    say "Creating .venv"
    "$python" -m venv --clear .venv
}

# need_venv EXTRAS: .venv holds the project. Costs nothing while pyproject.toml is unchanged.
need_venv() {
    local target=".${1:+[$1]}" stamp=".venv/installed-${1:-base}" wanted
    wanted="$PWD $(cksum <pyproject.toml)"
    { is_recent_python .venv/bin/python && [[ -e .venv/bin/pip ]]; } || create_venv
    if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
        say "Installing $target into .venv"
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$target" ||
            fail "pip could not install the project. Check the network, then run this again."
        echo "$wanted" >"$stamp"
    fi
}
