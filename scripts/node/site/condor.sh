# shellcheck shell=sh
# Finds HTCondor for a pilot or an agent, and brings it if the machine has none.

fail() {
    echo "$*" >&2
    exit 1
}

# The makers' tarball for this system.
makers_tarball() (
    # shellcheck source=/dev/null
    . /etc/os-release
    case "$ID ${ID_LIKE-}" in
    ubuntu*) system=Ubuntu ;;
    debian*) system=Debian ;;
    amzn*) system=AmazonLinux ;;
    *suse*) system=openSUSE ;;
    *rhel*) system=AlmaLinux ;;
    *) fail "HTCondor has no tarball for $ID: install it, or set the site's \`tarball\`" ;;
    esac
    version=$FLOCKYARD_HTCONDOR
    case $version in
    *.0 | *.0.*) channel=${version%%.*}.0 ;;
    *) channel=${version%%.*}.x ;;
    esac
    case $version in
    *.*.*) path=$version/release/condor-$version ;;
    *) path=current/condor ;;
    esac
    platform=$(uname -m)_$system${VERSION_ID%%.*}
    echo "https://htcss-downloads.chtc.wisc.edu/tarball/$channel/$path-$platform-stripped.tar.gz"
)

# find_condor FOLDER: sets `release` to the folder that has bin and sbin. A tarball goes in FOLDER.
find_condor() {
    release=$1/usr
    if [ -x /usr/sbin/condor_master ]; then
        release=/usr
    elif [ ! -x "$release/sbin/condor_master" ]; then
        tarball=${FLOCKYARD_TARBALL:-$(makers_tarball)}
        rm -rf "$1" "$1.part"
        mkdir "$1.part"
        case $tarball in
        /*) cat "$tarball" ;;
        *) curl --fail --silent --show-error --location --max-time 600 "$tarball" ;;
        esac | tar -xz --strip-components=1 -C "$1.part" ||
            fail "$(uname -n) has no HTCondor, and could not unpack $tarball"
        mv "$1.part" "$1"
    fi
    [ -x "$release/sbin/condor_master" ] || fail "$tarball is not a tarball of HTCondor"
}
