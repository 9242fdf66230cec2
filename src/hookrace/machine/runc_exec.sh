# Runs a command in a container. Usage: sh runc_exec.sh RUNC CONTAINER_ID COMMAND...
#
# If the command exits before runc 1.3.0 to 1.4.1 has installed its handler for SIGCHLD, runc waits forever
# (opencontainers/runc#5208). So runc gets that signal again each second. Remove this once a later runc is pinned.
while sleep 1 && kill -s CHLD $$; do :; done >/dev/null 2>&1 &

runc=$1
shift
exec "$runc" exec "$@"
