# Commands run where ralph is started, so start it in this folder:
#   ralph refine classify.py --criteria criteria.yaml --agent claude
metric:
  command: python3 score.py data/train.tsv
  validate: python3 score.py data/validate.tsv
  test: python3 score.py data/test.tsv
  name: accuracy
  direction: higher
criteria:
  - id: reads-no-files
    not_regex: '\b(open|read_text|read_bytes|__import__)\s*\(|\.tsv\b|^\s*(import|from)\s.*\b(os|io|sys|pathlib|fileinput|linecache|subprocess|importlib)\b'
protect: [score.py, data]
