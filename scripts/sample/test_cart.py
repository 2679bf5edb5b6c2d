import unittest

from cart import total


class Total(unittest.TestCase):
    def test_a_discount_is_in_percent(self):
        self.assertEqual(total([(20, 2), (10, 1)], discount_percent=10), 45)
