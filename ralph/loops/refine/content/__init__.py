"""A text's key content, such as its headings, links and variables, and the rules about losing it."""
