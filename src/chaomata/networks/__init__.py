"""Networks: their weights, their initialisers and their files."""
