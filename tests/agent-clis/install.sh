#!/bin/sh
# Installs the agent CLIs that the tests are pinned to. Point SUPERLOOP_CLIS at DIR afterwards.
set -eu

if [ $# -ne 1 ]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi

mkdir -p "$1"
exec npm install --prefix "$1" --ignore-scripts --save-exact --no-audit --no-fund \
  @anthropic-ai/claude-code@2.1.358 \
  @openai/codex@0.177.3 \
  @google/gemini-cli@0.72.0 \
  opencode-ai@1.19.5 \
  @github/copilot@1.0.102 \
  @fission-ai/openspec@1.13.2
