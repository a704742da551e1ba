"""A machine run beside a network, for the searches that compare the two."""
