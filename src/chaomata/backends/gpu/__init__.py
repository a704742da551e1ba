"""Training on a GPU with Triton: one program for each network, which runs many whole trials.

`loop`, `passes` and `sampling` are the device's code and follow the CPU's modules of the same names.
`arguments` lays the CPU's plans, sources and memories end to end for them, and `batch` launches.
"""
