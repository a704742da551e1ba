"""Extract a machine from a network, refute or prove that it runs one, and harden it."""
