"""Message passing, oracles, ranking and losses: arrays and graphs in, arrays out."""
