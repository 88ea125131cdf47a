import unittest

import agent


class Agent(unittest.TestCase):
    def test_it_refunds_a_named_order(self):
        self.assertIn("refunded order 7", agent.reply(["Refund order 7, please."]))

    def test_the_latest_order_counts(self):
        self.assertEqual(agent.order_in(["order 1", "no, order 2"]), "2")
