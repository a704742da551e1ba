"""Recurrent cells, with PyTorch's equations and gate order.

A cell is a module of elementwise arithmetic, which serves compiled vectors and NumPy arrays alike:

- `GATES`: blocks of `hidden_size` rows in its weight matrices.
- `PARTS`: arrays in its state. The first is the hidden output h, which feeds back and is read out.
- `SAVED`: values that `forward` leaves for `backward`; at least `GATES`.
- `forward(drive, feedback, state) -> (state, saved)`, where for each gate `drive` is W_ih x + b_ih and
  `feedback` is W_hh h + b_hh.
- `backward(saved, state, error) -> (drive error, feedback error, state error)`, where `state` is the one
  before the step and `error` the loss's gradient at the one after. The returned state error leaves out the
  path through W_hh, and holds None for a part with no other path.
"""

from types import ModuleType

from chaomata.cells import gru, lstm, relu, tanh

CELLS: dict[str, ModuleType] = {"tanh": tanh, "relu": relu, "gru": gru, "lstm": lstm}
