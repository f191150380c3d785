# Every criterion is measured, so this needs no judge and no key:
#   ralph refine examples/release-note/note.md --criteria examples/release-note/checklist.yaml
criteria:
  - {id: no-todo, not_contains: TODO}
  - {id: no-filler, not_regex: '(?i)\b(very|basically|just)\b'}
  - {id: short, max_words: 60}
  - {id: upgrade, contains: larkspur upgrade}
  - {id: removal, contains: '3.0', required: true}
  - {id: notice, contains: email, hidden: true}
