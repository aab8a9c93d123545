#!/usr/bin/env bash
# Installs what `make test-cluster` needs on Debian, as root, and starts no service.
set -euo pipefail
if command -v slurmctld > /dev/null && command -v ip > /dev/null; then exit; fi

policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
  printf '#!/bin/sh\nexit 101\n' > $policy
  chmod +x $policy
  trap 'rm $policy' EXIT
elif $policy slurmd start || [ $? != 101 ]; then
  echo "$policy would let Slurm's services start. Install slurm-wlm and iproute2 yourself." >&2
  exit 1
fi
apt-get update --quiet=2
DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --no-install-recommends slurm-wlm iproute2 > /dev/null
