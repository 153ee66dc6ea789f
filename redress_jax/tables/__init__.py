"""Files and data frames to checked columns, and back."""
