"""Figures and HTML pages, drawn from results alone."""
