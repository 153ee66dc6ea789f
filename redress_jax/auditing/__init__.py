"""What an audit finds in any model's outputs: on peers, on groups and on changes."""
