#!/bin/sh
# shellcheck source=/dev/null
. ./calendar.sh

count=0
failures=0
trap 'echo "1..$count"; exit $((failures > 0))' EXIT

# check NAME YEAR MONTH DAYS: prints the result as TAP.
check() {
    count=$((count + 1))
    days=$(days_in_month "$2" "$3")
    if [ "$days" = "$4" ]; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1"
        echo "# month $3 of $2 has $4 days, but got $days"
        failures=$((failures + 1))
    fi
}

# shellcheck disable=SC2317 # No test is skipped yet.
skip() {
    count=$((count + 1))
    echo "ok $count - $1 # SKIP"
}

check long_month 2023 1 31
check short_month 2023 4 30
check common_year 2023 2 28
