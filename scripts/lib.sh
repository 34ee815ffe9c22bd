# What the scripts share. Each `need_…` function gets a tool only if it is missing.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2034 # The scripts use it.
build=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/lowerlens/tools

say() { printf '\n==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# at_least MINIMUM COMMAND...: whether the first version number that COMMAND prints is high enough.
at_least() {
    local minimum=$1 version
    shift
    version=$("$@" 2>/dev/null | grep -Eo '[0-9]+(\.[0-9]+)+' | sed -n 1p) || return 1
    [ "$(printf '%s\n' "$minimum" "$version" | sort -V | sed -n 1p)" = "$minimum" ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        have sudo || fail "this needs root, and there is no sudo. Run it as root, then try again: $*"
        sudo "$@"
    fi
}

# need_debian PACKAGE...
need_debian() {
    local package missing=()
    have apt-get || fail "this needs apt-get, or else these Debian packages' equivalents: $*"
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing with apt-get: ${missing[*]}"
    # One unreachable source need not be one that these packages come from.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null ||
        fail "apt-get could not install ${missing[*]}. If your release has no LLVM 22, add LLVM's own apt repository."
}

# need_conda NAME SPEC CHECK...: unless CHECK passes, puts SPEC from conda-forge first on PATH.
need_conda() {
    local name=$1 spec=$2
    shift 2
    ! "$@" || return 0
    export PATH=$tools/$name/bin:$PATH
    ! "$@" || return 0
    have micromamba || fail "$spec is missing. Put it on PATH, or install micromamba so that this script can fetch it."
    say "Installing $spec from conda-forge into $tools/$name"
    micromamba create --quiet --yes --prefix "$tools/$name" --override-channels --channel conda-forge "$spec" >/dev/null
    "$@" || fail "$spec was installed into $tools/$name, but it does not run."
}

# LLVM 22, and what it takes to link the tap against it.
need_llvm() {
    if have apt-get; then
        need_debian llvm-22 llvm-22-dev libzstd-dev zlib1g-dev g++
    elif "${LLVM_CONFIG:-llvm-config}" --version 2>/dev/null | grep -q '^22\.'; then
        return 0
    elif have dnf; then
        say "Installing with dnf: llvm llvm-devel llvm-static libzstd-devel zlib-devel gcc-c++"
        as_root dnf install -y llvm llvm-devel llvm-static libzstd-devel zlib-devel gcc-c++
    elif have brew; then
        say "Installing with Homebrew: llvm@22"
        brew install llvm@22
    else
        fail "install LLVM 22 with its headers and static libraries, set LLVM_CONFIG to its llvm-config, and try again."
    fi
}

need_rust() {
    local minimum
    minimum=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    at_least "$minimum" cargo --version || have micromamba ||
        fail "Rust $minimum or later is missing. Install it with rustup, then try again."
    need_conda rust "rust>=$minimum" at_least "$minimum" cargo --version
}

# Node.js, and the extension's packages as the lock file has them.
need_node() {
    need_conda node nodejs=26 at_least 26.0 node --version
    if ! [ vscode-extension/node_modules/.package-lock.json -nt vscode-extension/package-lock.json ]; then
        say "Installing the extension's packages with npm"
        npm --prefix vscode-extension ci --ignore-scripts --no-audit --no-fund --loglevel error
    fi
}

need_editors() {
    need_conda nvim nvim=0.12 at_least 0.11 nvim --version
    # It brings an older Node.js, which must not hide ours.
    local before=$PATH
    need_conda code-server code-server=4.114 have code-server
    PATH=$before:$PATH
    have chromium || have chromium-browser || have google-chrome || need_debian chromium fonts-dejavu-core
}
