#!/bin/sh
# remind.sh WHEN WHAT
# shellcheck source=/dev/null
. ./duration.sh

delay=$1
echo "in $(in_words "$delay"): $2"
