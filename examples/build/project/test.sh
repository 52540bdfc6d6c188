#!/bin/sh
# shellcheck source=/dev/null
. ./calendar.sh

failures=0
trap 'exit $((failures > 0))' EXIT

# check NAME YEAR MONTH DAYS
check() {
    days=$(days_in_month "$2" "$3")
    if [ "$days" = "$4" ]; then
        echo "ok    $1"
    else
        echo "FAIL  $1: month $3 of $2 has $4 days, but got $days"
        failures=$((failures + 1))
    fi
}

check long_month 2023 1 31
check short_month 2023 4 30
check common_year 2023 2 28
