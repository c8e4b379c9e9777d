#!/bin/sh
# Runs in the guest: serves one folder by NFS and one by SMB. Both servers would allow writing.
set -eu
install -d -m 777 /srv/nfs /srv/smb
echo "from nfs" >/srv/nfs/note
echo "from smb" >/srv/smb/note
echo '/srv/nfs 127.0.0.1(rw,no_subtree_check)' >/etc/exports
printf '[global]\nserver role = standalone\n[apps]\npath = /srv/smb\nwritable = yes\n' >/etc/samba/smb.conf
useradd reader
printf 'two words\ntwo words\n' | smbpasswd -s -a reader
systemctl restart smbd.service
# A restart of the NFS server can leave nfsdcld spinning, which starves an emulated guest.
systemctl start nfs-server.service
exportfs -r

# What Secrets Manager would give, as someone saved it on Windows.
cat >/opt/flockyard/aws.py <<'END'
print("username=reader\r\npassword=two words\r")
END

# As on a slow new machine, HTCondor's test container takes longer than HTCondor would wait.
mv /usr/bin/docker /usr/lib/docker
install /dev/stdin /usr/bin/docker <<'END'
#!/bin/sh
case $* in */exit_37) sleep 21 ;; esac
exec /usr/lib/docker "$@"
END
