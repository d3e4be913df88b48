"""Late labels: events wait, by id, for the labels that make examples of them."""
