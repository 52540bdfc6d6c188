#!/usr/bin/env bash
# Fuzzes each parser, or those named, for SECONDS_EACH (180). It needs `cargo install cargo-fuzz`.
# A finding lands in fuzz/artifacts. Mend it, and move it to tests/fixtures/fuzz, where `cargo test` replays it.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- tasks merge verdict stream reset spec
for target; do
    mkdir -p "fuzz/corpus/$target"
    seeds=("tests/fixtures/fuzz/$target")
    [ "$target" != stream ] || seeds+=(tests/agent-clis/captures)
    # The parsers hold no unsafe code, and without a sanitizer the stable compiler will do.
    cargo fuzz run --sanitizer none --codegen-units 16 "$target" "fuzz/corpus/$target" "${seeds[@]}" -- \
        -max_total_time="${SECONDS_EACH:-180}" -timeout=5 -max_len=4096 -len_control=0
done
