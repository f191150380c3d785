def unique(items):
    """The items without repeats, in the order in which each first appears. They are hashable."""
    found = []
    for item in items:
        if item not in found:
            found.append(item)
    return found
