"""Run other people's functions over words, as the CPU back end runs our own weights."""
