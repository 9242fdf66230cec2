#!/bin/sh
# Each layer of these images contains only the file "unpacked-in", which names the folder with the layer's real files.
# Replacing the layer with a link to that folder avoids copying and hashing the files.
set -eu

ctr -n k8s.io images import /kind/images.tar
for note in /var/lib/containerd/*/snapshots/*/fs/unpacked-in; do
    read -r folder <"$note"
    rm -r "${note%/*}"
    ln -s "$folder" "${note%/*}"
done
