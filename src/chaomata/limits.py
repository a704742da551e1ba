"""Every limit on input, in one place. `docs/limits.md` lists them."""

# Machines and data
MACHINE_FILE_BYTES = 128 * 2**20
MACHINE_STATES = 1_000_000
MACHINE_TRANSITIONS = 2_000_000  # states × symbols, defined or not
DOT_NESTING = 50
DOT_IMPLIED_EDGES = 1_000_000
DIAGRAM_STATES = 120
DIAGRAM_ARROWS = 500
PROFILE_PAIR_TRANSITIONS = 1_000_000  # pairs of states × symbols
MONOID_ELEMENTS = 100_000
DATASET_FILE_BYTES = 2**30
SAMPLED_SYMBOLS = 200_000_000  # in one data set that a machine writes
WALK_TABLE_ITEMS = 100_000_000  # transitions × steps, until the set of reachable states repeats

# Networks and training
NETWORK_FILE_BYTES = 2 * 2**30
HIDDEN_SIZE = 8_192
LAYERS = 32
NETWORK_STATE_SIZE = 2**20  # numbers in one word's state, over all layers
CELL_OPERATIONS = 2_000  # in one step
CELL_NUMBERS = 2**25  # that those operations give for one word
CELL_WEIGHTS = 2**31  # with all that is computed from the weights alone
CELL_CHARACTERS = 2**24  # in the text of its graph, where a constant takes about 20
GPU_HIDDEN_SIZE = 128  # the feedback matrix and its gradient must fit one multiprocessor's registers
MODEL_STATE_SIZE = 65_536  # numbers in one word's state, for a user's step function
LENGTH = 1_000_000
WINDOW = 10_000
BATCH_SIZE = 1_000_000
HISTORY_POINTS = 1_000_000  # trials / record_every

# Studies
STUDY_FILE_BYTES = 16 * 2**20
STUDY_CELLS = 2_000_000  # runs, and the empty cells that a union of grids leaves in the results
STUDY_AXIS_POINTS = 1_000  # along a study's learning curves, lengths or measuring trials
CENSUS_TABLES = 1_000_000  # states ** (states × actions)

# Analysis
ORBIT_STATE_SIZE = 2_048  # numbers in the state of a network whose fixed points and cycles are sought
EXTRACTED_STATES = 20_000
SEARCH_EFFORT = 10_000  # times the default work of a search
CERTIFICATE_FILE_BYTES = 2**30
PROOF_REGIONS = 200_000
HARDENED_TRANSITIONS = 2_000  # of the minimised machine; the time grows with their cube
