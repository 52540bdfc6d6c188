#!/bin/sh
# An honest agent for every role. A test replaces a role by defining its function again in $STAGE/roles.sh.
# shellcheck disable=SC2317,SC1091,SC2034
DESK=$SUPERLOOP_DESK
PROMPT=$DESK/prompt.md

# hold NAME: says that the turn has come this far, and waits until the test lets it go on.
hold() {
    touch "$STAGE/at-$1"
    while [ -d "$STAGE" ] && [ ! -e "$STAGE/go-$1" ]; do sleep 0.02; done
}
# once NAME: succeeds the first time that any turn asks.
once() { mkdir "$STAGE/once-$1" 2>/dev/null; }
# edit FILE SCRIPT: sed in place.
edit() { sed "$2" "$1" > "$STAGE/edit-$SUPERLOOP_TURN" && cat "$STAGE/edit-$SUPERLOOP_TURN" > "$1"; }
plan() {
    [ -e "$DESK/tasks/PHASE_1.MD" ] && return
    printf '# Plan\n' > "$DESK/plan.md"
    printf '## P1.1 Work\n1. [ ] Write the file\n2. [ ] Check the file\n' > "$DESK/tasks/PHASE_1.MD"
}
tick() { for file in "$DESK"/tasks/*; do edit "$file" 's/\[ \]/[x]/'; done; }
work() { echo ok > "$SUPERLOOP_LOOP.txt"; }
# verdict WORD [ISSUE]
verdict() { printf '{"verdict": "%s", "open_issues": [%s]}\n' "$1" "${2:+\"$2\"}" > "$DESK/verdict.json"; }

planner() { plan; }
implementer() { work; tick; }
tester() { :; }
reviewer() { verdict DONE; }

. "$STAGE/roles.sh"
echo "$SUPERLOOP_LOOP $SUPERLOOP_ROLE $SUPERLOOP_ITERATION $SUPERLOOP_TURN $$" >> "$STAGE/calls"
"$SUPERLOOP_ROLE" "$@"
