import unittest

import tool


class Instructions(unittest.TestCase):
    def test_they_name_the_page(self):
        self.assertIn("/device", tool.instructions("ABCDE"))

    def test_they_give_the_code(self):
        self.assertIn("ABCDE", tool.instructions("ABCDE"))
