"""Files and data frames to checked columns, and back.

`reading` turns any source into a `Table`. `parsing`, `labels`, `ids`, `outputs` and `edges` give
its columns their meaning, and `writing` saves results.
"""
