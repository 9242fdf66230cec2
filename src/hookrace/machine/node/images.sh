#!/bin/sh
# Each layer of these images holds only a note of where its files are. Linking to them saves copying and hashing them.
set -eu

ctr -n k8s.io images import /kind/images.tar
for note in /var/lib/containerd/*/snapshots/*/fs/unpacked-in; do
    read -r folder <"$note"
    rm -r "${note%/*}"
    ln -s "$folder" "${note%/*}"
done
