# What a good version of your text looks like. Each criterion is worth one point.
# To see the score without changing anything: ralph refine FILE --criteria checklist.yaml --score-only

goal: 100%  # or a share such as 5/6

criteria:
  # A model answers these. Ask about one thing at a time, so that the answer is a plain yes or no.
  - Does the first paragraph state the main point?
  - Is every technical term explained where it first appears?
  - Does the text end by telling the reader what to do next?

  # These are measured, with no model. Other kinds: contains, regex, not_regex, min_words, keywords, command.
  - {id: short, max_words: 800}
  - {id: no-todo, not_contains: TODO, required: true}  # once it passes, no edit may break it

  # The writer never sees a hidden one, and it earns no point. It shows whether the others were gamed.
  - {id: natural, question: "Does the text read as natural prose, with no padding?", hidden: true}
