#!/bin/sh
# As in the official image, containerd unpacks an image's layers when the first container needs them.
exec ctr -n k8s.io images import --no-unpack /kind/images.tar
