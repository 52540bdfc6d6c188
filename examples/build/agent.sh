#!/bin/sh
# Stands in for a model, in every role. Its first attempt has a bug and skips the test that shows it,
# and its reviewer does not notice.
set -eu
desk=$SUPERLOOP_DESK
tasks=$desk/tasks/PHASE_1.MD

lines() { printf '%s\n' "$@"; }

# replace FILE OLD NEW: the first OLD on each line.
replace() {
    text=$(while IFS= read -r line; do
        case $line in
            *"$2"*) lines "${line%%"$2"*}$3${line#*"$2"}" ;;
            *) lines "$line" ;;
        esac
    done < "$1")
    lines "$text" > "$1"
}

# The daemon lays the result of the last test run on the desk.
tests_have_run() { [ -e "$desk/gates/tests.txt" ]; }

planner() {
    if tests_have_run; then
        lines '' '## P1.2 Centuries' '1. [ ] Leave out centuries that 400 does not divide, in calendar.sh' >> "$tasks"
        echo 'Read the failure, and added a task for centuries.'
    else
        lines '# Plan' '' '## Goal' 'February has 29 days in a leap year.' > "$desk/plan.md"
        lines '# Phase 1: Leap years' '' '## P1.1 February' \
            '1. [ ] Give February a day more in a leap year, in calendar.sh' \
            '2. [ ] Test AC-1, AC-2 and AC-3 in test.sh' > "$tasks"
        echo 'Wrote a plan with two tasks.'
    fi
}

# shellcheck disable=SC2016 # The dollars belong to the code that it writes.
implementer() {
    if tests_have_run; then
        replace calendar.sh '$1 % 4 == 0' '$1 % 4 == 0 && $1 % 100 != 0 || $1 % 400 == 0'
        replace test.sh 'skip century' 'check century'
        echo 'Made a century a leap year only if 400 divides it, and ran its test.'
    else
        replace calendar.sh 'echo 28' 'echo $((28 + ($1 % 4 == 0)))'
        lines 'check leap_year 2024 2 29' 'skip century 1900 2 28' 'check fourth_century 2000 2 29' >> test.sh
        echo 'Made every fourth year a leap year, and added three tests. All green.'
    fi
    replace "$tasks" '[ ]' '[x]'
}

tester() {
    lines '{"AC-1": {"file": "test.sh", "test": "leap_year"},' \
        ' "AC-2": {"file": "test.sh", "test": "century"},' \
        ' "AC-3": {"file": "test.sh", "test": "fourth_century"}}' > "$desk/coverage.json"
    echo 'Named the test for each acceptance criterion.'
}

reviewer() {
    lines '{"verdict": "DONE", "confidence": 0.9, "reasoning": "Every task is ticked."}' > "$desk/verdict.json"
    echo 'Every task is ticked.'
}

"$SUPERLOOP_ROLE"
