"""Each back end interprets the graphs of a network, and owns its loop. Arrays in, arrays out."""
