"""Small text helpers."""


def slugify(title):
    """The title in lower case, with one hyphen for each run of anything but letters and digits."""
    raise NotImplementedError


def word_count(text):
    """How many words the text has. Any white space separates them."""
    raise NotImplementedError


def truncate(text, width):
    """At most `width` characters: the text itself, or as many whole words as fit before `...`."""
    raise NotImplementedError
