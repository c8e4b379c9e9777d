#!/bin/sh
# Gives a link that link.sh has made an IPv6 address too.
# Usage: link-ipv6.sh NAMESPACE_FILE LINK ADDRESS
set -eu
namespace=$1 link=$2 address=$3
router=fe80::1

ip -batch - <<END
address add $router/64 dev $link nodad
route replace $address/128 dev $link
END
nsenter --net="$namespace" ip -batch - <<END
address add fe80::2/64 dev eth0 nodad
address add $address/128 dev eth0 nodad
route add default via $router dev eth0
END
