#!/bin/sh
# Does to DNS what the official image's entrypoint does (enable_network_magic): Docker's resolver answers at the
# gateway's address in place of 127.0.0.11, and for pods too.
set -eu

iptables-save -t nat >/tmp/nat
if grep -q DOCKER_OUTPUT /tmp/nat; then
    gateway=$(ip -4 route list default | cut -d ' ' -f 3)
    sed -i "s|-d 127.0.0.11/32|-d $gateway/32|; s|--to-source :53|--to-source $gateway:53|" /tmp/nat
    iptables-restore </tmp/nat
    iptables -t nat -A PREROUTING -d "$gateway" -j DOCKER_OUTPUT
    echo "nameserver $gateway" >/etc/resolv.conf
fi

exec /usr/local/bin/boot "$@"
