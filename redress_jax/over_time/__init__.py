"""Links over time: a series of link tasks, each fitted from the models of the last."""
