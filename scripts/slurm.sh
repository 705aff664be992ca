#!/bin/sh
# Runs a command beside a real two-node Slurm, for testing "qualify --on slurm".
#
#   scripts/slurm.sh COMMAND [ARG...]
#
# The nodes are n1, with the features "lab" and "red", and n2, with "lab" and
# "blue". $SLURM_DIR holds their logs, and their process ids in n1.pid and n2.pid.
# Everything lives in private network and process namespaces, so the cluster can
# be reached only by the command and ends with it. Jobs have no network either:
# fill kvmbench's cache first.
#
# Needs Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ $$ != 1 ]; then
	[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARG...]" >&2; exit 2; }
	user=
	[ "$(id -u)" = 0 ] || user='--map-current-user --keep-caps'
	exec unshare $user --net --pid --mount-proc --kill-child sh "$0" "$@"
fi

SLURM_DIR=$(mktemp -d)
export SLURM_DIR SLURM_CONF="$SLURM_DIR/slurm.conf"
trap 'rm -rf "$SLURM_DIR"' EXIT
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, Slurm takes the machine to have no IPv4.
chmod 755 "$SLURM_DIR"
mkdir "$SLURM_DIR/state" "$SLURM_DIR/n1" "$SLURM_DIR/n2"
(umask 77 && head -c 128 /dev/urandom >"$SLURM_DIR/munge.key")

cat >"$SLURM_CONF" <<END
ClusterName=kvmbench
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$SLURM_DIR/munge.socket
StateSaveLocation=$SLURM_DIR/state
SlurmctldPidFile=$SLURM_DIR/slurmctld.pid
SlurmctldLogFile=$SLURM_DIR/slurmctld.log
SlurmdSpoolDir=$SLURM_DIR/%n
SlurmdPidFile=$SLURM_DIR/%n.pid
SlurmdLogFile=$SLURM_DIR/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdTimeout=15
ReturnToService=2
NodeName=n1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17001 Features=lab,red
NodeName=n2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17002 Features=lab,blue
PartitionName=main Nodes=n1,n2 Default=YES
END

munged --key-file="$SLURM_DIR/munge.key" --socket="$SLURM_DIR/munge.socket" \
	--pid-file="$SLURM_DIR/munge.pid" --log-file="$SLURM_DIR/munge.log" --seed-file="$SLURM_DIR/munge.seed"
slurmctld
slurmd -N n1
slurmd -N n2
tries=0
until [ "$(sinfo --noheader --format='%D %t' 2>/dev/null)" = "2 idle" ]; do
	if [ $((tries += 1)) -gt 120 ]; then
		echo "$0: the nodes did not come up" >&2
		tail "$SLURM_DIR"/*.log >&2
		exit 2
	fi
	sleep 0.5
done
"$@"
