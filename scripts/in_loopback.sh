#!/usr/bin/env bash
# Runs a command where only loopback exists, since Ray probes outside addresses. It needs root.
# The command also gets its own mounts and processes, so every daemon ends when it does.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
  scratch=$(mktemp -d /tmp/px.XXXX)  # short, for Ray's sockets
  trap 'rm -rf "$scratch"' EXIT
  unshare --net --pid --fork --kill-child --mount-proc "$0" --inside "$scratch" "$@"
  exit
fi

scratch=$2
shift 2
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # without a second address, Slurm resolves none
echo 'nameserver 127.0.0.1' > "$scratch/resolv.conf"
mount --bind "$scratch/resolv.conf" /etc/resolv.conf

export HOME=$scratch/home RAY_TMPDIR=$scratch RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0  # the last: use 127.0.0.1
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
mkdir "$HOME"
echo '{}' > "$HOME/ray_bootstrap_config.yaml"  # else Ray asks cloud metadata addresses where it runs
"$@"
exit  # not exec: as process 1, this shell reaps orphans
