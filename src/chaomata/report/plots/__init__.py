"""Plots of any study. `cm.plots` lists them."""
