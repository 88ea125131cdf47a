import unittest

import prices


class Prices(unittest.TestCase):
    def test_small_orders_pay_for_shipping(self):
        self.assertEqual(prices.total([480]), 870)

    def test_large_orders_do_not(self):
        self.assertEqual(prices.total([480, 900]), 1380)

    def test_cents_have_two_digits(self):
        self.assertEqual(prices.shown(905), "€9.05")
