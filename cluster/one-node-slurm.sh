#!/usr/bin/env bash
# Run a command beside a real one-node SLURM, which lives only as long as the command:
#
#     sudo cluster/one-node-slurm.sh pytest tests/sweep/test_clusters.py
#
# It needs root, and Debian's slurm-wlm, munge and iproute2. Everything runs in a network
# namespace that has only loopback, so nothing can be reached from outside, or reach it.
set -euo pipefail

if [ -z "${FGBENCH_SLURM:-}" ]; then
  FGBENCH_SLURM=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # SLURM's name look-up needs a second address

home=$(mktemp -d)
daemons=()
stop() {
  scancel --user=root 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$home"
}
trap stop EXIT

chmod 755 "$home"
mkdir "$home/state" "$home/spool"
(umask 077 && head -c 128 /dev/urandom >"$home/munge.key")
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=test Nodes=localhost Default=YES State=UP
CONF

start() {
  "$@" >>"$home/log" 2>&1 &
  daemons+=($!)
}
await() {
  for _ in $(seq 300); do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.1
  done
  echo "SLURM did not start:" >&2
  cat "$home/log" >&2
  exit 1
}
idle() { [ "$(sinfo --noheader --format=%t)" = idle ]; }

start munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
  --pid-file="$home/munged.pid" --seed-file="$home/munged.seed"
await test -S "$home/munge.socket"
start slurmctld -D -c
start slurmd -D -N localhost
await idle

"$@"
