"""Every limit on input, in one place. `docs/limits.md` lists them."""

HIDDEN_SIZE = 8_192
LENGTH = 1_000_000
NETWORK_FILE_BYTES = 2 * 2**30
MACHINE_FILE_BYTES = 128 * 2**20
DOT_NESTING = 50
DATASET_FILE_BYTES = 2**30
