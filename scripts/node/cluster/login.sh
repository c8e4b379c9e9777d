# shellcheck shell=sh disable=SC2154
# The login machine alone has /srv/login, so that no job can read what is kept there.

# The first login machine's keys serve all later ones, so that SSH still knows the host.
keep_host_keys() {
    install -d -m 700 /srv/login/.host-keys
    for key in /etc/ssh/ssh_host_*; do
        kept=/srv/login/.host-keys/${key##*/}
        if [ -e "$kept" ]; then cp "$kept" "$key"; elif [ -e "$key" ]; then cp -p "$key" "$kept"; fi
    done
    if systemctl is-active --quiet ssh; then systemctl reload ssh; fi
}

# The group's number may differ from the last image's.
keep_crontabs() {
    install -d -g crontab -m 1730 /srv/login/.crontabs
    chgrp -R crontab /srv/login/.crontabs
    attach /srv/login/.crontabs /var/spool/cron/crontabs --bind
}

need cron:cron
from_controller shared "$shared" ro
from_controller home /home rw
from_controller login /srv/login rw,local_lock=all
keep_host_keys
keep_crontabs
join_cluster
customize
systemctl restart cron
touch /run/flockyard-ready
