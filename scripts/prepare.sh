# shellcheck shell=sh
# Sourced by scripts/demo and scripts/test, from the checkout: fills .venv and puts it on PATH.

fail() {
    echo "error: $*" >&2
    exit 1
}

# as_root REASON COMMAND...
as_root() {
    reason=$1
    shift
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null || fail "Root is needed $reason. Install sudo, or run this as root."
        echo "Root is needed $reason." >&2
        set -- sudo "$@"
    fi
    "$@"
}

apt_install() {
    echo "Installing $1 with apt" >&2
    # shellcheck disable=SC2016 # the inner shell expands it
    as_root "to install $1" env DEBIAN_FRONTEND=noninteractive sh -c \
        'apt-get -qq update; apt-get -qq -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends "$1"' sh "$1" >&2
}

instead="Use a Debian 12+ or Ubuntu 24.04+ virtual machine on x86-64. Deploying a real pool needs no lab: see docs/getting-started.md."
system=$(uname -sm)
[ "$system" = "Linux x86_64" ] ||
    fail "The lab needs Linux namespaces and tools built for x86-64, and this is $system. $instead"
command -v apt-get >/dev/null ||
    fail "The lab builds its machines with apt, which this system lacks. $instead"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Flockyard needs python3 to be Python 3.11 or later. $instead"

uv=${FLOCKYARD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/flockyard}/uv
if ! "$uv/bin/uv" --version >/dev/null 2>&1; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    echo "Installing uv from PyPI" >&2
    python3 -m venv --clear "$uv"
    "$uv/bin/pip" install --quiet --disable-pip-version-check uv
fi
"$uv/bin/uv" sync --frozen --all-extras --no-python-downloads
PATH=$PWD/.venv/bin:$PATH
# Root writes no bytecode. Pulumi's SDKs are most of the files, and the lab keeps its own for them.
[ "${1-}" = --quick ] || python -m compileall -qq -j0 \
    -x '/(pulumi_(aws|kubernetes|openstack)|mypy[a-z0-9_]*|pip)/' .venv/lib flockyard || true
