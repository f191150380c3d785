## ralph's settings for this project. To use one, remove the "# " before it.
## Flags beat the RALPH_* variables, which beat this file.
## Once git tracks this file, what runs a command or reaches a host needs `ralph doctor --trust FILE` first.

## Who does the work, and who picks, grades and reviews it.
## One of: anthropic, bedrock:MODEL, vertex:MODEL, openai:MODEL, ollama:MODEL, local,
## claude, codex, gemini, opencode, cmd:COMMAND.
# agent: claude
# judge: claude:haiku

## Who takes over while the others have an outage or a usage limit.
# fallback: ollama:qwen3

## Limits. Durations carry a unit, and cost is in US dollars.
# max_cost: 5
# max_tokens: 2000000
# call_timeout: 10m

## A command to run when a run ends, with the outcome's JSON on stdin.
# on_end: notify-send "ralph is $RALPH_STATUS"

## Named agents, to use wherever an agent is asked for.
# agents:
#   office:
#     spec: openai:my-model
#     base_url: http://localhost:8000/v1
#     key_env: OFFICE_API_KEY

## An agent for single roles: question, answer, select, skeptic, conclude, revise, rewrite, grade, compare,
## plan, work, review.
# roles:
#   skeptic: office

## US dollars per million tokens, for a model whose price ralph does not know.
# prices:
#   my-model: {input: 0.5, output: 1.5}

## Each loop's section may also hold any of the settings above. The numbers here are the defaults.
drill:
  # max_rounds: 12
  # time_box: 30m
  # answers: 3
  # skeptics: 3
  # min_depth: 2

refine:
  # max_rounds: 8
  # time_box: 10m
  # plateau: 3

plan:
  # max_rounds: 4
  # time_box: 45m

run:
  # max_rounds: 20
  # time_box: 4h
  # on_fail: keep
  ## The safe set-up. Give --holdout CMD on the command line as well, since the agent can read this file.
  # verify: [make test]
  # freeze: [tests]
  # review: true
  ## For --worktree.
  # setup: [npm ci]
  # copy: [.env]
