"""Models: our own networks, anyone else's, and their files."""
