#!/bin/bash
# Usage: with-slurm.sh COMMAND...
#
# Runs COMMAND beside a throwaway Slurm cluster of two nodes, n1 and n2, with one CPU each. All of it lives
# in private namespaces whose only network is loopback, and ends with COMMAND, whose exit code is ours
# (125: no cluster). Needs root, and Debian's slurm-wlm, munge and iproute2.
#
# NODES_LACK   folders, separated by colons, that each node sees empty and has to itself
# COMMAND gets SLURM_CONF, and in CLUSTER a folder with the logs, n1.pid and n2.pid.
#              Killing the process that such a file names is a power cut for that node.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

die() {
    echo "with-slurm: $*" >&2
    exit 125
}

outside() {
    [ $# -gt 0 ] || die "usage: with-slurm.sh COMMAND..."
    [ "$(id -u)" = 0 ] || die "needs root"
    for tool in unshare setpriv ip munged mungekey slurmctld slurmd srun sinfo; do
        command -v "$tool" >/dev/null || die "$tool is not installed"
    done
    # The end of a PID namespace's first process ends all its processes, and no others.
    exec setpriv --pdeathsig KILL unshare --net --pid --ipc --uts --mount-proc --kill-child \
        bash "$0" --inside "$@"
}

node() {
    IFS=: read -ra folders <<<"${NODES_LACK-}"
    for folder in "${folders[@]}"; do mount -t tmpfs tmpfs "$folder"; done
    slurmd -D -N "$1"
}

inside() {
    export CLUSTER=/run/cluster SLURM_CONF=/run/cluster/slurm.conf
    trap 'tail -n 20 "$CLUSTER"/*.log >&2; die "set-up failed at line $LINENO"' ERR
    ip link set lo up
    # Slurm cannot resolve any address while 127.0.0.1 is the only one.
    ip address add 127.0.0.2/8 dev lo
    hostname localhost
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -p "$CLUSTER"/{state,n1,n2}
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmctldPidFile=$CLUSTER/state/pid
SlurmctldLogFile=$CLUSTER/slurmctld.log
SlurmdSpoolDir=$CLUSTER/%n
SlurmdPidFile=$CLUSTER/%n/pid
SlurmdLogFile=$CLUSTER/%n.log
SlurmdTimeout=10
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=1
PartitionName=main Nodes=n1,n2 Default=YES State=UP
CONF
    {
        mungekey --create --keyfile="$CLUSTER/munge.key"
        munged --socket="$CLUSTER/munge.socket" --key-file="$CLUSTER/munge.key" \
            --pid-file="$CLUSTER/munged.pid" --seed-file="$CLUSTER/munged.seed" --log-file="$CLUSTER/munged.log"
        slurmctld
        for name in n1 n2; do
            env -C / unshare --pid --mount-proc --kill-child bash "$script" --node "$name" &>/dev/null &
            echo $! >"$CLUSTER/$name.pid"
        done
    } </dev/null >&2
    until [ "$(sinfo -h -o '%D %t' 2>/dev/null)" = "2 idle" ]; do
        [ "$SECONDS" -lt 60 ]
        sleep 0.1
    done
    trap - ERR
    # Not exec: this shell stays the first process, and reaps orphans.
    "$@" || exit
}

script=$(realpath "$0")
case ${1-} in
--inside | --node)
    [ $$ = 1 ] || die "$1 is internal"
    "${1#--}" "${@:2}"
    ;;
*) outside "$@" ;;
esac
