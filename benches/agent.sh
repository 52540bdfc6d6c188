#!/bin/bash
# An agent for every role that stamps its start and its exit. It uses only builtins, so it takes no time of its own.
stamp() { echo "$1 $EPOCHREALTIME $SUPERLOOP_LOOP $SUPERLOOP_ROLE $SUPERLOOP_ITERATION $SUPERLOOP_TURN $PPID" >> "$STAGE/stamps"; }

stamp start
tasks=$SUPERLOOP_DESK/tasks/PHASE_1.MD
case $SUPERLOOP_ROLE in
planner)
    echo '# Plan' > "$SUPERLOOP_DESK/plan.md"
    echo "- [ ] Work of $EPOCHREALTIME" >> "$tasks"
    while [ -e "$STAGE/hold" ]; do sleep 2; done
    ;;
implementer)
    echo "$EPOCHREALTIME" > "$SUPERLOOP_LOOP.txt"
    mapfile -t lines < "$tasks"
    printf '%s\n' "${lines[@]/\[ \]/[x]}" > "$tasks"
    ;;
reviewer)
    verdict=CONTINUE
    ((SUPERLOOP_ITERATION >= ITERATIONS)) && verdict=DONE
    echo "{\"verdict\": \"$verdict\"}" > "$SUPERLOOP_DESK/verdict.json"
    ;;
esac
[ -z "${NAP:-}" ] || sleep "$NAP"
stamp exit
