#!/bin/sh
# Leaves what HTCondor's MSI leaves in C:\Condor, with the machine's own HTCondor behind it.
set -eu
mkdir -p /c/Condor/bin /etc/condor/tokens.d /etc/condor/passwords.d /etc/condor/config.d
cd /c/Condor
for tool in advertise config_val history off on ping q qedit reconfig restart rm status store_cred \
    submit token_create token_list vacate_job version wait who; do
    ln -sf /opt/windows/tool.sh "bin/condor_$tool.exe"
done
ln -sf /opt/windows/softkill.sh bin/condor_softkill.exe
mkdir -p /var/lib/condor/execute spool
# A sandbox with one user refuses this, and runs no job.
chown condor /var/lib/condor/execute 2>/dev/null || true
ln -sfn /var/log/condor log
ln -sfn /var/lib/condor/execute execute
ln -sfn /etc/condor/tokens.d tokens.d
ln -sfn /etc/condor/passwords.d tokens.sk
echo "the installer's token" >tokens.d/admin
echo "the installer's key" >tokens.sk/LOCAL
chmod 600 tokens.d/admin tokens.sk/LOCAL
cp /opt/windows/condor_config .
touch condor_config.local
printf '%s\n' '{"RELEASE_DIR": "C:\\Condor\\", "CONDOR_CONFIG": "C:\\Condor\\condor_config"}' \
    >/c/Windows/System32/config/SOFTWARE.Condor.json
echo 'include command : /opt/windows/condor-config.sh' >/etc/condor/config.d/99-windows.conf
systemctl --quiet --no-reload enable --now --no-block condor
