#!/bin/sh
# shellcheck source=/dev/null
. ./duration.sh

failures=0
trap 'exit $((failures > 0))' EXIT

# check EXPECTED COMMAND...
check() {
    expected=$1
    shift
    got=$("$@" 2> /dev/null) || got=refused
    if [ "$got" = "$expected" ]; then
        echo "ok    $*"
    else
        echo "FAIL  $*: expected $expected, but got $got"
        failures=$((failures + 1))
    fi
}

check '1 min 30 s' in_words 90
