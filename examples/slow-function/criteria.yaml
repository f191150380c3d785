# Commands run where ralph is started, so start it in this folder:
#   ralph refine unique.py --criteria criteria.yaml --agent claude
metric:
  command: python3 bench.py
  name: milliseconds
  direction: lower
  goal: 5
  timeout: 1m
criteria:
  - {id: correct, command: python3 check.py}
protect: [bench.py, check.py]
