"""Edge lists, graphs and matrices as pairs of people."""
