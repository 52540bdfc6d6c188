#!/bin/bash
# Usage: with-slurm.sh measure.sh SUPERLOOP FILES
#
# Prints what a turn through srun costs the daemon's machine, in a repository of so many files.
# The nodes' work is not counted: it is no child of the daemon.
set -euo pipefail
superloop=$(realpath "$1") files=$2
loops=6 crowd=100
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
mkdir -p "$HOME/repo/.superloop/specs"
cd "$HOME/repo"
git config --global user.name Test
git config --global user.email test@example.com
git init -q -b main
seq $((files * 200)) | split -l 200 -a 5 - file-
git add . && git commit -qm Begin && git gc -q
cat >agent.sh <<'AGENT'
#!/bin/sh
cd "$SUPERLOOP_DESK" || exit
case $SUPERLOOP_LOOP-$SUPERLOOP_ROLE in
crowd*) sleep 600 ;;
*-planner) echo '- [ ] Work' >tasks/PHASE_1.MD ;;
*-implementer) echo '- [x] Work' >tasks/PHASE_1.MD; echo ok >"../../$SUPERLOOP_LOOP" ;;
*-reviewer) echo '{"verdict": "DONE"}' >verdict.json ;;
esac
AGENT
chmod +x agent.sh
echo '{"runners": {"a": {"command": ["./agent.sh"]}}, "defaults": {"tests": {"commands": ["true"]}}}' >.superloop/config.json
printf 'slots = %s\n[launcher]\ncommand = ["srun", "--ntasks=1"]\nprogram = "%s"\n' "$crowd" "$superloop" >superloop.toml

for number in $(seq "$loops"); do echo Work. >".superloop/specs/loop-$number.md"; done
TIMEFORMAT="$((loops * 5)) turns: %U s user, %S s system, %R s on the clock"
time "$superloop" run &>/dev/null

[ "$files" -le 1000 ] || exit 0
for number in $(seq "$crowd"); do echo Wait. >".superloop/specs/crowd-$number.md"; done
"$superloop" daemon &>/dev/null &
daemon=$!
until [ "$(squeue -h | wc -l)" = "$crowd" ]; do sleep 1; done
# The process table is the cluster's own.
total() { for pid in $2; do cat "/proc/$pid/$1"; done | awk "$3 END { print sum }"; }
echo "$crowd turns at once:"
for name in superloop superloop-keep srun; do
    pids=$(pgrep -x "$name")
    # shellcheck disable=SC2016
    ticks() { total stat "$pids" '{ sum += $14 + $15 }'; }
    before=$(ticks) && sleep 10
    # shellcheck disable=SC2016
    echo "$name: $(total smaps_rollup "$pids" '/^Pss:/ { sum += $2 }') kB," \
        "$(total stat "$pids" '{ sum += $20 }') threads, $(($(ticks) - before)) ms of processor a second"
done
echo "the daemon has $(find "/proc/$daemon/fd" -mindepth 1 | wc -l) open files"
kill "$daemon"
wait "$daemon"
echo "jobs left after it stopped: $(squeue -h -t pending,running | wc -l)"
