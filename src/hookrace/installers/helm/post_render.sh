# Helm's post-renderer. It passes the manifests on its standard input through each kustomization in turn.
# Usage: sh post_render.sh KUBECTL KUSTOMIZATION_FILE...
set -eu
kubectl=$1
shift
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cat >"$folder/rendered.yaml"
for kustomization in "$@"; do
  cp "$kustomization" "$folder/kustomization.yaml"
  "$kubectl" kustomize "$folder" >"$folder/next.yaml"
  mv "$folder/next.yaml" "$folder/rendered.yaml"
done
cat "$folder/rendered.yaml"
