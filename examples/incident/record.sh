#!/bin/sh
# Records drill.bundle again. It works in /tmp/example, since a run stores the folder that it was started in.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir /tmp/example
trap 'rm -rf /tmp/example' EXIT
cp -R "$here/files" "$here/replies.py" /tmp/example
cd /tmp/example
agent='cmd:python3 replies.py'
RALPH_SEED=1 ralph drill "Why do checkouts fail at night?" --context files --agent "$agent" --judge "$agent" --home .ralph
git -C .ralph/runs/latest bundle create -q "$here/drill.bundle" HEAD --branches
