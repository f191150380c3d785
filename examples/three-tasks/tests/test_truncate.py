import unittest

from textkit import truncate


class TruncateTest(unittest.TestCase):
    def test_short_text_stays(self):
        self.assertEqual(truncate("short", 10), "short")

    def test_no_word_is_cut(self):
        self.assertEqual(truncate("the quick brown fox", 13), "the quick...")
