"""The test that every kept version must pass."""

from unique import unique

assert unique([]) == []
assert unique([3, 1, 3, 2, 1]) == [3, 1, 2]
assert unique(iter("banana")) == ["b", "a", "n"]
assert unique(range(999, -1, -1)) == list(range(999, -1, -1))
