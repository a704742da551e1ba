"""Every limit on input, in one place. `docs/limits.md` lists them."""

HIDDEN_SIZE = 8_192
LENGTH = 1_000_000
NETWORK_FILE_BYTES = 2 * 2**30
