"""A node table as people: their ids, labels, groups, features and oracle."""
