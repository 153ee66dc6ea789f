"""An analyst's jobs from end to end: files or data frames in, results out."""
