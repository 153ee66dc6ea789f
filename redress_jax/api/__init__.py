"""One module per verb, and the results that they return."""
