criteria:
  - {id: reader, question: 'Does the first paragraph name who may do this?'}
  - id: steps
    question: Is the procedure a numbered list, with one action to a step?
    fail: A step joins two actions with "and" or "then".
  - {id: proof, question: 'Does the last paragraph give a command that shows whether the rotation worked?'}
  - {id: short, max_words: 150}
  - {id: command, contains: keyctl revoke, required: true}
  - {id: caveat, question: 'Does it warn that revoking a key breaks running builds?', hidden: true}
