"""Many runs at once: grids of settings, the run store, and what executes them."""
