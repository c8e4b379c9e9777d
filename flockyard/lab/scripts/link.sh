#!/bin/sh
# Makes a network namespace, and a link from it to the router. No two hosts share a link, so the
# router's firewall sees traffic within a subnet too.
# Usage: link.sh NAMESPACE_FILE LINK ADDRESS
set -eu
namespace=$1 link=$2 address=$3
router=169.254.0.1

: >"$namespace"
unshare --net="$namespace" true
ip link add "$link" type veth peer name eth0 netns "$namespace"
ip -batch - <<END
link set $link addrgenmode none
address add $router/32 dev $link
link set $link up
route replace $address/32 dev $link
END
nsenter --net="$namespace" ip -batch - <<END
link set lo up
link set eth0 addrgenmode none
address add $address/32 dev eth0
link set eth0 up
route add default via $router dev eth0 onlink
END
# For a machine's pods. It is this namespace's own setting, but /proc/sys is read-only in there.
nsenter --net="$namespace" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
