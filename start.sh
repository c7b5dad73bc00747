#!/usr/bin/env bash
# Starts Plimsoll, after installing whatever is missing. See docs/install.md.
#
#   ./start.sh [ARGS]               the app; --help lists its commands and flags
#   ./start.sh setup                installs or repairs everything, and starts nothing
#   ./start.sh update               brings the checkout and its libraries up to date
#   ./start.sh test [PYTEST ARGS]   runs every check
#
# This file only finds a Python; install/ does the rest. It must run on macOS's bash 3.2.
set -eu

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

checkout_folder() {
    local script=$0 target
    while [ -L "$script" ]; do
        target=$(readlink "$script")
        case $target in
            /*) script=$target ;;
            *) script=$(dirname "$script")/$target ;;
        esac
    done
    CDPATH='' cd -P -- "$(dirname "$script")" && pwd
}

# Sets $python to $1 if that is Python 3.11 to 3.$2, is native to this processor and can make an environment.
# Otherwise it may leave a word on why not in $hint.
try_python() {
    local path status=0
    path=$(command -v "$1") || return 1
    # Without the Command Line Tools, Apple's python3 is a stub that opens a dialog.
    if [ "$system" = Darwin ] && [ "$path" = /usr/bin/python3 ] && ! xcode-select -p >/dev/null 2>&1; then
        return 1
    fi
    "$path" -I -c '
import os, sys
if not (3, 11) <= sys.version_info[:2] <= (3, int(sys.argv[1])):
    sys.exit(1)
if sys.argv[2] and os.uname().machine != sys.argv[2]:
    sys.exit(20)
import importlib.util
if not importlib.util.find_spec("ensurepip"):
    sys.exit(21)
' "$2" "$required_machine" </dev/null >/dev/null 2>&1 || status=$?
    case $status in
        0) python=$path ;;
        20) hint=" $path is an Intel program, which cannot use this Mac's GPU." ;;
        21) hint=" $path lacks its venv module (on Debian or Ubuntu: sudo apt install python3-venv)." ;;
    esac
    return "$status"
}

find_python() {
    local newest candidate
    try_python "$root/.venv/bin/python" 99 && return
    # A Python that is too new for PyTorch is the last choice.
    for newest in 14 99; do
        for candidate in python3 python3.13 python3.12 python3.11 python3.14 python \
            /opt/homebrew/bin/python3 /opt/homebrew/bin/python3.1[1-9] /usr/local/bin/python3 /usr/bin/python3 \
            /Library/Frameworks/Python.framework/Versions/3.1[1-9]/bin/python3 \
            "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.1[1-9]*/bin/python3 \
            "$uv_pythons"/cpython-3.1[1-9]*/bin/python3; do
            try_python "$candidate" "$newest" && return
        done
    done
    return 1
}

fetch_python() {
    local answer uv scratch
    local problem="Plimsoll needs Python 3.11 or newer, and found none that it can use.$hint"
    local cure="Install one from python.org or with your package manager, and run ./start.sh again."
    [ -t 0 ] || fail "$problem $cure In a terminal, ./start.sh offers to fetch one."
    printf '%s\nFetch Python 3.12 with uv (astral.sh) into %s? [Y/n] ' "$problem" "$uv_pythons" >&2
    read -r answer || answer=n
    case $answer in
        '' | [Yy]*) ;;
        *) fail "$cure" ;;
    esac
    scratch=$(mktemp -d)
    if ! uv=$(command -v uv); then
        uv=$scratch/uv
        # An unmanaged install changes no shell profile, and goes again below.
        { curl -LsSf https://astral.sh/uv/install.sh || wget -qO- https://astral.sh/uv/install.sh; } |
            UV_UNMANAGED_INSTALL=$scratch sh >&2 || true
    fi
    if [ -x "$uv" ]; then
        UV_PYTHON_INSTALL_DIR=$uv_pythons UV_PYTHON_BIN_DIR=$scratch "$uv" python install 3.12 >&2 || true
    fi
    rm -rf "$scratch"
    find_python || fail "Python could not be fetched. Check the network connection. Or: $cure"
}

root=$(checkout_folder)
system=$(uname -s)
uv_pythons=${UV_PYTHON_INSTALL_DIR:-${XDG_DATA_HOME:-${HOME:-}/.local/share}/uv/python}
python='' hint='' required_machine=''

if [ "$system" = Darwin ] && [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then
    required_machine=arm64
    # In a terminal that runs under Rosetta, every program would start as its Intel self.
    if [ "$(uname -m)" != arm64 ]; then
        exec arch -arm64 /bin/bash "$root/start.sh" ${1+"$@"}
    fi
fi

if [ -n "${PLIMSOLL_PYTHON:-}" ]; then
    try_python "$PLIMSOLL_PYTHON" 99 ||
        fail "PLIMSOLL_PYTHON names $PLIMSOLL_PYTHON, which is not a usable Python 3.11 or newer.$hint" \
            "Correct or unset it."
else
    find_python || fetch_python
fi

exec "$python" -I "$root/install" ${1+"$@"}
