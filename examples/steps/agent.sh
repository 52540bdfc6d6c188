#!/bin/sh
# Stands in for a model, in every role. Its first attempt passes its own tests, and has a gap that the judge finds.
# shellcheck disable=SC2016 # The dollars belong to the code that it writes.
set -eu
desk=$SUPERLOOP_DESK

lines() { printf '%s\n' "$@"; }

# swap FILE OLD NEW...: puts the new lines in the place of the line OLD.
swap() {
    file=$1 old=$2
    shift 2
    text=$(while IFS= read -r line; do
        if [ "$line" = "$old" ]; then lines "$@"; else lines "$line"; fi
    done < "$file")
    lines "$text" > "$file"
}

planner() {
    lines '# Plan' '' 'First the parser, then its caller.' > "$desk/plan.md"
    lines '# Steps' '' \
        '1. [ ] Add `seconds` to duration.sh' \
        '   - Done when 45s, 2m and 1h give seconds, and anything else is refused' \
        '   - complexity: medium' '   - scope: small' '   - risk: low' \
        '2. [ ] Let remind.sh take a duration' \
        '   - Done when `remind.sh 2m tea` is due in two minutes' \
        '   - depends: 1' '   - complexity: low' '   - scope: small' '   - risk: low' > "$desk/tasks/PHASE_1.MD"
    echo 'Split the work into two steps.'
}

meta_judge() {
    case $SUPERLOOP_STEP in
        1) question='Is a duration that makes no sense refused?' ;;
        *) question='Does remind.sh understand 2m?' ;;
    esac
    lines 'checklist:' "  - {question: '$question', category: hard_rule, importance: essential}" \
        'rubric_dimensions:' \
        '  - {name: Correctness, weight: 0.6, anchors: {score_2: Only the usual case works, score_4: Every case works}}' \
        '  - {name: Tests, weight: 0.4, anchors: {score_2: No new test, score_4: A test for each case}}' \
        > "$desk/rubric.yaml"
    echo "Will have the judge ask: $question"
}

implementer() {
    case $SUPERLOOP_STEP.$SUPERLOOP_ATTEMPT in
        1.1)
            lines '' '# seconds DURATION' 'seconds() {' '    amount=${1%?}' '    case $1 in' \
                '        *h) echo $((amount * 3600)) ;;' '        *m) echo $((amount * 60)) ;;' \
                '        *) echo "$amount" ;;' '    esac' '}' >> duration.sh
            lines 'check 45 seconds 45s' 'check 120 seconds 2m' 'check 3600 seconds 1h' >> test.sh
            echo 'Added `seconds`, with three tests.'
            ;;
        1.*)
            swap duration.sh '    amount=${1%?}' '    amount=${1%?}' \
                '    case $amount in "" | 0?* | *[!0-9]*) return 1 ;; esac'
            swap duration.sh '        *) echo "$amount" ;;' '        *s) echo "$amount" ;;' '        *) return 1 ;;'
            lines 'check refused seconds soon' 'check refused seconds 3d' >> test.sh
            lines 'Refused what is no duration, and tested that.' '' '## Context for Next Steps' \
                '`seconds DURATION` in duration.sh prints a number, or fails.'
            ;;
        *)
            swap remind.sh 'delay=$1' 'delay=$(seconds "$1") || exit'
            lines "check 'in 2 min 0 s: tea' sh remind.sh 2m tea" >> test.sh
            echo 'Had remind.sh call `seconds`.'
            ;;
    esac
}

# It tries the code, as a judge should.
judge() {
    if answer=$(sh -c '. ./duration.sh; seconds soon'); then
        lines '{"score": 1, "reasoning": "The tests pass, but nothing is ever refused.", "open_issues": [' \
            "{\"priority\": \"high\", \"description\": \"duration.sh: soon gives $answer, and should be refused\"}]}" \
            > "$desk/verdict.json"
        echo "\`seconds soon\` gives \"$answer\", and should be refused."
    else
        lines '{"score": 4.4, "reasoning": "Each case works, and has a test."}' > "$desk/verdict.json"
        echo 'Each case works, and has a test.'
    fi
}

"$SUPERLOOP_ROLE"
