"""Each figure of utility and fairness, as a value with each person's influence on it."""
