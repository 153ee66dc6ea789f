"""From checked columns to people, their graph and their oracle."""
