"""Every limit on input, in one place. `docs/limits.md` lists them."""

HIDDEN_SIZE = 8_192
LENGTH = 1_000_000
NETWORK_FILE_BYTES = 2 * 2**30
MACHINE_FILE_BYTES = 128 * 2**20
DOT_NESTING = 50
DATASET_FILE_BYTES = 2**30
MACHINE_STATES = 1_000_000
MACHINE_TRANSITIONS = 2_000_000  # states × symbols, defined or not
DIAGRAM_STATES = 60
DIAGRAM_ARROWS = 400
PROFILE_PAIR_TRANSITIONS = 1_000_000  # pairs of states × symbols
MONOID_ELEMENTS = 100_000
DOT_IMPLIED_EDGES = 1_000_000
WALK_TABLE_ITEMS = 100_000_000  # transitions × steps, until the set of reachable states repeats
SAMPLED_SYMBOLS = 200_000_000  # in one data set that a machine writes
HISTORY_POINTS = 1_000_000  # trials / record_every
BATCH_SIZE = 1_000_000
SEARCH_EFFORT = 10_000  # times the default work of a search for counterexamples
GPU_HIDDEN_SIZE = 128  # the feedback matrix and its gradient must fit one multiprocessor's registers
STUDY_FILE_BYTES = 16 * 2**20
STUDY_CELLS = 2_000_000  # runs, and the empty cells that a union of grids leaves in the results
STUDY_AXIS_POINTS = 1_000  # along a study's learning curves, lengths or measuring trials
CENSUS_TABLES = 1_000_000  # states ** (states × actions)
ORBIT_STATE_SIZE = 2_048  # numbers in the state of a network whose fixed points and cycles are sought
