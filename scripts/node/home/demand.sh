#!/bin/sh
# Tells the cloud's collector which idle jobs this schedd has, grouped by shape.
#
# SCHEDD_CRON runs it, and starts no second copy while one runs: so copies never pile up behind a
# hung collector, and a sleep at the end is enough to back off. The autoscaler does the parsing.
set -u

if [ $# -ne 3 ]; then
    echo "usage: demand.sh COLLECTOR DOMAIN TOKEN_DIRECTORY" >&2
    exit 2
fi
collector=$1
domain=$2
tokens=$3

# SCHEDD_CRON would copy whatever we print into the schedd's own ad.
exec >/dev/null
export LC_ALL=C
PATH=${PATH:-/usr/bin}:/usr/bin:/usr/sbin:/bin
PATH=$(condor_config_val BIN):$(condor_config_val SBIN):$PATH

# Runs a tool against the cloud, with the cloud's token and with no other way to authenticate.
cloud() {
    tool=$1
    shift
    _CONDOR_SEC_TOKEN_DIRECTORY=$tokens \
        _CONDOR_SEC_TOKEN_SYSTEM_DIRECTORY=$tokens \
        _CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=IDTOKENS \
        _CONDOR_SEC_CLIENT_AUTHENTICATION=REQUIRED \
        _CONDOR_SEC_CLIENT_ENCRYPTION=REQUIRED \
        _CONDOR_QUERY_TIMEOUT=10 \
        "$tool" -pool "$collector" "$@"
}

# The schedd adds whatever these refer to. It groups only by what is listed, the constraint too.
shapes() {
    condor_q -allusers -group-by -long:new -limit 20000 -attributes "$attributes$1" -constraint \
        "JobStatus == 1 && JobUniverse != 7 && JobUniverse != 9 && JobUniverse != 12 && $2"
}

# A digest that lacks its last word was cut off, or a query failed.
digest() {
    echo jobs
    shapes "" true || return
    # Late materialization: how many jobs each factory has yet to make, and what they look like.
    factories=$(condor_q -allusers -factory -af ClusterId TotalSubmitProcs \
        JobMaterializeNextProcId JobMaterializeLimit JobsPresent JobMaterializePaused) || return
    if [ -n "$factories" ]; then
        printf 'factories\n%s\nsamples\n' "$factories"
        shapes ,ClusterId,JobMaterializeNextProcId "JobMaterializeNextProcId > 0" || return
    fi
    echo end
}

runs_any() { [ -n "$(condor_q -allusers -limit 1 -af ClusterId -constraint "JobStatus == 2 && $1")" ]; }

# Ends the lease of these jobs' present run, and has their shadows find that out.
free_jobs() {
    runs_any "$1" || return 0
    condor_qedit -constraint "$1" FlockyardLostAt "$(date +%s)"
    sleep 2
    condor_vacate_job -fast -constraint "$1"
}

has_broker() { grep -qs CCBID "$(condor_config_val -subsystem SCHEDD "$1")"; }

# A schedd that started before its line was back has an address without the broker. Its shadows give
# that to workers for good, which could then send no output. New shadows reconnect to every job, but
# for those that the kit calls fragile. Of them, DAGMan recovers, as it has just done once.
rejoin() {
    [ "$(condor_config_val FLOCKYARD_REJOINS 2>/dev/null)" = true ] || return 0
    ! has_broker SCHEDD_ADDRESS_FILE || return 0
    began=$(date +%s -r "$(condor_config_val -subsystem SCHEDD SCHEDD_ADDRESS_FILE)") || return 0
    runs_any "isString(MachineAttrFlockyardNode0) && JobCurrentStartDate < $began" || return 0
    ! runs_any 'JobUniverse != 9 && ! regexp("condor_dagman", Cmd) &&
        (member(JobUniverse, {7, 11, 12}) || (JobLeaseDuration ?: 0) < 120)' || return 0
    # The shared port would note its new address only within five minutes.
    has_broker SHARED_PORT_DAEMON_AD_FILE || { condor_reconfig && sleep 2; }
    ! has_broker SHARED_PORT_DAEMON_AD_FILE || condor_restart -fast -daemon schedd
}

# While the cloud is out of reach, the schedd is not troubled at all.
answer=$(cloud condor_status -master -af:n LostNodes JobAttributes -constraint \
    "MyType == \"FlockyardAutoscaler\" && AuthenticatedIdentity == \"autoscaler@$domain\"") || exit
rejoin

# Jobs on machines that are gone would wait out their lease. This reaches none that runs at home.
lost=$(printf '%s\n' "$answer" | head -n 1 | tr ',' '\n' | grep -Ex '[A-Za-z0-9_.-]{1,100}' |
    grep -vx undefined | head -n 500 | paste -sd, -)
[ -z "$lost" ] || free_jobs "JobStatus == 2 && stringListMember(MachineAttrFlockyardNode0, \"$lost\")"

# The cloud's answer is not trusted: only names of attributes pass, and none that may hold a secret.
asked=$(printf '%s\n' "$answer" | sed 1d | tr ', ' '\n' |
    grep -Ex '[A-Za-z_][A-Za-z0-9_]{0,63}' | head -n 100)
attributes=$(printf '%s\n' JobStatus JobUniverse Requirements RequestCpus RequestMemory \
    RequestDisk RequestGPUs ConcurrencyLimits ConcurrencyLimitsExpr MayBurst "$asked" |
    grep -Eivx '|undefined|Env|Environment|Args|Arguments|.*ClaimId.*' | paste -sd, -)

host=$(condor_config_val FULL_HOSTNAME)
name=$(condor_config_val SCHEDD_NAME 2>/dev/null) || name=
schedd=$(printf '%s' "${name:+$name@}$host" | tr -cd 'A-Za-z0-9@._-')
ad_name=demand/$domain/$schedd

# The token less its signature, so that the autoscaler can warn before it expires.
claims=$(cut -d. -f1,2 "$tokens/token" | tr -cd 'A-Za-z0-9._-')

began=$(date +%s)
# One monstrous job is cut to a line that the autoscaler skips, and leaves room for the others.
packed=$(digest | cut -c 1-65536 | gzip | base64 | tr -d '\n' | head -c 1000000)
took=$(($(date +%s) - began))

# A slow query gets a tenth of the schedd's time. The clock's first second may be a mere tick.
# It must have been slow last time too: any schedd stalls now and then, waiting for another daemon.
pause=0
if [ "$took" -gt 1 ]; then
    before=$(cloud condor_status -schedd -af Took -constraint "Name == \"$ad_name\"" |
        grep -Ex '[1-9][0-9]{0,5}' | head -n 1)
    least=$((${before:-0} < took ? ${before:-0} : took))
    [ "$least" -le 1 ] || pause=$((least * 9 > 240 ? 240 : least * 9))
fi

# The collector files an ad by name and address, so a laptop that moves must keep one address.
# The totals keep `condor_status -schedd` tidy and `condor_q -global` away.
cloud condor_advertise UPDATE_SCHEDD_AD - <<AD || exit
MyType = "FlockyardDemand"
Name = "$ad_name"
MyAddress = "<127.0.0.1:1>"
Machine = "flockyard"
TotalRunningJobs = 0
TotalIdleJobs = 0
TotalHeldJobs = 0
DigestVersion = 1
Domain = "$domain"
Schedd = "$schedd"
Time = $began
Took = $took
Pause = $pause
Asked = "$(printf '%s\n' "$asked" | paste -sd, -)"
Claims = "$claims"
Digest = "$packed"
AD
sleep "$pause"
