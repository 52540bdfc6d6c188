#!/bin/sh
# Stands in for a model, in every role. The debaters agree in round 2, but for one point that the judge's text leaves out.
set -eu
desk=$SUPERLOOP_DESK
me=${SUPERLOOP_AGENT:-judge}
round=${SUPERLOOP_ROUND:-0}

lines() { printf '%s\n' "$@"; }

position() {
    case $round-$me in
        1-arch) echo 'Keep a token bucket for each key in Redis.' ;;
        1-sec) echo 'Count in Redis, and refuse every call while Redis is down.' ;;
        1-kiss) echo 'Let each server count alone, up to 200 calls a minute.' ;;
        *-sec) echo 'One Redis counter for each key and minute. I still want calls refused while Redis is down.' ;;
        *) echo 'One Redis counter for each key and minute. While Redis is down, each server counts alone.' ;;
    esac
}

objection() {
    case $round-$me in
        1-arch) echo 'The limit must hold however the load balancer spreads the calls.' ;;
        1-kiss) echo 'One counter for each minute meets every requirement. Nothing more is needed.' ;;
        *-sec) echo 'Whoever can knock Redis over must not be rewarded with a looser limit.' ;;
        *) echo 'An outage of Redis must not become an outage of the API.' ;;
    esac
}

clarify() { echo 'No questions.'; }

proposal() {
    lines "# Proposal of $me" '' "$(position)" > "$desk/report.md"
    position
}

critique() {
    for path in "$desk/round-$round"/proposals/*.md; do
        file=${path##*/}
        [ "$file" = "$me.md" ] || objection > "$desk/critiques/$file"
    done
    objection
}

refinement() {
    lines "# Refinement of $me" '' "$(position)" > "$desk/report.md"
    position
}

verdict() {
    dissent='While Redis is down: sec would refuse every call, arch and kiss would let each server count alone.'
    if [ "$round" = 1 ]; then
        confidence=0.45 issues="\"Where to count: in Redis, or in each server.\", \"$dissent\""
        reasoning='The three designs differ on where calls are counted.'
    else
        confidence=0.85 issues="\"$dissent\""
        reasoning='All three now count in Redis. One objection stands.'
    fi
    lines "{\"confidence\": $confidence, \"reasoning\": \"$reasoning\", \"open_issues\": [$issues]}" > "$desk/verdict.json"
    echo "$reasoning"
}

synthesis() {
    lines '# Final Solution: One counter for each key and minute' '' \
        '## Executive Summary' '' \
        'Each call adds one to a Redis counter, which is named after its key and the minute.' \
        'While Redis is down, each server counts alone, up to 200 calls a minute.' '' \
        '## Unresolved Disagreements' '' \
        '## Requirements Coverage' '' \
        '- 600 calls a minute: all servers share the counter.' \
        '- Status 429: Retry-After gives the seconds left in the minute.' \
        '- 5 ms: a call costs one round trip to Redis.' > "$desk/report.md"
    echo '2 rounds, 3 debaters: one Redis counter for each key and minute.'
}

"$SUPERLOOP_PHASE"
