#!/bin/sh
# checkpoint.sh SECONDS PROGRAM [ARGUMENT...]: a job's executable, for a program that cannot save
# itself. So often, and when told to stop, it packs the program's memory and the files it wrote into
# one file and exits with 85. Started again beside that file, it goes on from there.
set -u
# Kept apart, so that the program finds its own PATH as it was.
job_path=${PATH-/usr/bin:/bin}
export PATH="$job_path:/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin"
SAVED=85
UNRESTORABLE=86
archive=flockyard.checkpoint
# The program's streams are files in here, since HTCondor replaces the job's own at each start.
state=.checkpoint

say() { echo "checkpoint.sh: $*" >&2; }
errors() { grep -s Error $state/images/criu.log | tail -n 4; }

# CRIU needs no root in namespaces of the job's own, where it also gets the same process ids again.
confined() { exec unshare --map-root-user --pid --fork --net --mount-proc --kill-child "$@"; }

criu_works() {
    command -v criu >/dev/null && (confined ip link set lo up) 2>/dev/null
}

# True if it is time to save, and false if the program has ended.
is_due() {
    began=$(date +%s)
    until [ -s $state/code ]; do
        [ ! -e $state/broken ] || exit $UNRESTORABLE
        [ ! -e $state/stop ] && [ $(($(date +%s) - began)) -lt "$every" ] || return 0
        sleep 0.5
    done
    return 1
}

# shellcheck disable=SC2016 # for the inner shell, which is saved with the program
RECORDED='"$@"; echo $? >.checkpoint/code'

with_criu() {
    # Wherever the job's folder is, CRIU must find the same paths.
    mount --rbind . /mnt && cd /mnt && ip link set lo up || exit $UNRESTORABLE
    export _CONDOR_SCRATCH_DIR=/mnt TMPDIR=/mnt TMP=/mnt TEMP=/mnt
    options="--unprivileged --file-locks --images-dir $state/images --log-file criu.log"
    if [ -e $state/pid ]; then
        # shellcheck disable=SC2086
        criu restore --restore-detached $options || exit $UNRESTORABLE
    else
        # Beyond the ids that this script and CRIU will have used when it is restored.
        echo 1000 >/proc/sys/kernel/ns_last_pid
        PATH=$job_path "$(command -v setsid)" /bin/sh -c "$RECORDED" sh "$@" \
            <$state/in >>$state/out 2>>$state/err &
        echo $! >$state/pid
    fi
    while is_due; do
        rm -rf $state/images && mkdir $state/images
        # shellcheck disable=SC2086
        criu dump --tree "$(cat $state/pid)" $options && exit $SAVED
        failed_to_save "$(errors)"
    done
}

with_dmtcp() {
    options="--new-coordinator --coord-port 0 --port-file $state/port --ckptdir $state/images"
    rm -f $state/port $state/saving
    # shellcheck disable=SC2086
    if [ -e $state/pid ]; then
        (dmtcp_restart $options $state/images/*.dmtcp || [ -e $state/saving ] || touch $state/broken) \
            <$state/in >>$state/out 2>>$state/err &
    else
        dmtcp_launch $options /bin/sh -c "$RECORDED" sh "$@" <$state/in >>$state/out 2>>$state/err &
    fi
    echo $! >$state/pid
    while is_due; do
        touch $state/saving
        # Some versions exit with an error after a good checkpoint, so the images must tell.
        rm -f $state/images/*.dmtcp
        dmtcp_command --coord-port "$(cat $state/port)" --kcheckpoint >/dev/null
        if ls $state/images/*.dmtcp >/dev/null 2>&1; then
            wait
            exit $SAVED
        fi
        failed_to_save "DMTCP wrote no image"
    done
}

# What is older than this is an input, which HTCondor sends again.
stamp() { sleep 0.1 && mkdir -p $state/images && touch $state/stamp; }

# The program goes on, unless its machine will not.
failed_to_save() {
    [ -s $state/code ] || say "this program could not be saved: $1"
    [ ! -e $state/stop ] || [ -s $state/code ] || exit 143
}

case ${1-} in
--criu) every=$2 && shift 2 && with_criu "$@"; exit ;;
--dmtcp) every=$2 && shift 2 && with_dmtcp "$@"; exit ;;
esac

if [ $# -lt 2 ] || ! [ "$1" -gt 0 ] 2>/dev/null; then
    say "the arguments are SECONDS PROGRAM [ARGUMENT...], as in: 600 ./solver input.dat"
    exit 2
fi
every=$1 program=$2
shift 2
# An input file loses its folder, and may lose its mode.
if [ -f "./${program##*/}" ] && [ "${program#/}" = "$program" ]; then
    program=./${program##*/}
    chmod +x "$program"
fi

# After a periodic checkpoint on the same machine, the folder is as it was saved.
if [ ! -d $state ] && [ -e $archive ]; then
    stamp
    tar --extract --preserve-permissions --touch --file $archive || exit $UNRESTORABLE
elif [ ! -d $state ]; then
    if criu_works; then
        tool=criu
    elif command -v dmtcp_launch >/dev/null; then
        tool=dmtcp
    else
        say "this machine has neither a CRIU that jobs may use nor DMTCP, so nothing is saved"
        PATH=$job_path exec "$program" "$@"
    fi
    stamp
    echo "$tool" >$state/tool
    cat >$state/in
fi
tool=$(cat $state/tool)
rm -f $state/stop
trap 'touch $state/stop' TERM

if [ "$tool" = criu ] && criu_works; then
    (confined sh "$0" --criu "$every" "$program" "$@") &
elif [ "$tool" = dmtcp ] && command -v dmtcp_restart >/dev/null; then
    sh "$0" --dmtcp "$every" "$program" "$@" &
else
    say "the checkpoint is $tool's, which this machine lacks"
    exit $UNRESTORABLE
fi
inner=$!
# A signal ends a wait early.
while wait $inner; code=$?; kill -0 $inner 2>/dev/null; do :; done

if [ -s $state/code ]; then
    code=$(cat $state/code)
    cat $state/out
    cat $state/err >&2
    rm -rf $state $archive
    # HTCondor would take these two for our own.
    case $code in "$SAVED" | "$UNRESTORABLE") say "the program ended with $code" && code=1 ;; esac
elif [ $code -eq $SAVED ]; then
    # What is HTCondor's own must not replace that of the next machine.
    tar --create --file $state/new --anchored --exclude ./$state/new --exclude ./$archive \
        --exclude './_condor_*' --exclude './.*.ad' --exclude ./.chirp.config \
        --exclude ./$state/stamp --newer ./$state/stamp --warning=no-file-changed .
    [ $? -le 1 ] && mv $state/new $archive || code=$UNRESTORABLE
elif [ $code -eq $UNRESTORABLE ]; then
    say "the checkpoint could not be restored: $(errors)"
fi
exit "$code"
