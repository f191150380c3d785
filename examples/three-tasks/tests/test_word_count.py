import unittest

from textkit import word_count


class WordCountTest(unittest.TestCase):
    def test_any_white_space_separates(self):
        self.assertEqual(word_count("one  two\nthree"), 3)

    def test_empty_text(self):
        self.assertEqual(word_count(""), 0)
