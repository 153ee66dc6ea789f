"""The results page, written from the records of all studies."""
