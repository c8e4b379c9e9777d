#!/bin/sh
# Run by root on a cluster's login machine: one canary through sbatch. Prints a line with the job's
# state, node and reason, then its output. The FLOCKYARD_ variables are set above this text.
set -eu
cd /

# No folder is shared that an account of ours can write, so the output comes as the job's comment.
job=$(
    runuser -u nobody -- sbatch --parsable --job-name=flockyard-canary --no-requeue \
        --partition="$FLOCKYARD_PARTITION" --mem=128M --time=5 --output=/dev/null --chdir=/tmp \
        --export=PATH=/usr/bin:/bin <<END
#!/bin/sh
cd "\$(mktemp -d)" || exit
echo $FLOCKYARD_CANARY | base64 -d | sh -s $FLOCKYARD_ID >out 2>&1
code=\$?
scontrol update JobId="\$SLURM_JOB_ID" Comment="\$(tail -c 600 out | base64 -w 0)"
rm -r "\$PWD"
exit \$code
END
)
trap 'scancel --quiet "$job"' EXIT
trap 'exit 1' HUP INT PIPE TERM

show() { squeue --noheader --states=all --jobs="$job" --format="$1"; }

deadline=$(($(date +%s) + FLOCKYARD_SECONDS))
while [ "$(date +%s)" -lt $deadline ]; do
    case $(show %T) in
    PENDING | CONFIGURING | RUNNING | COMPLETING) sleep 1 ;;
    *) break ;;
    esac
done
show '%T|%N|%r'
show %k | base64 -d 2>/dev/null || true
