"""Vector code for a state and its perturbations, as writers for `routines.compiled`.

Row 0 of each array belongs to the state, and the others to the perturbations.
"""

from functools import lru_cache

from chaomata.backends.cpu.layout import Layout, Shape
from chaomata.backends.cpu.memory import Place, Record
from chaomata.backends.cpu.passes import run
from chaomata.backends.cpu.schedule import Goal
from chaomata.compiler.products import multiply, multiply_transposed
from chaomata.compiler.vectors import Array, Code, Index, Integer, Vector
from chaomata.graph import derivatives
from chaomata.graph.terms import Term, base_of, linear, number, ordered

BLOCK = 16  # rows whose overlaps are taken together; a whole number of vectors on any processor


class Tangents:
    """The programs of one step.

    `shared` takes the products of the state for all rows, so that those weights are read once. `own` then
    moves the state, and leaves the squares of its `derivatives.slopes`. `moved` follows with the others.
    """

    def __init__(self, shape: Shape) -> None:
        layout = self.layout = Layout(shape)
        weights, scratch = layout.weights, Record("scratch", shape.lanes)
        self.scratch, after = scratch, layout.next[: len(layout.parts)]
        products = [term for term in ordered(after) if term.op == "linear" and term.args[1] in layout.before]
        shared = {term: scratch.take(term.size) for term in products}
        self.shared = weights.program([*map(Goal, shared.values(), shared)], layout.before, scratch)

        def twin(term: Term, place: Place) -> Term:
            changes[change := Term("change", term.shape)] = place
            return change

        changes: dict[Term, Place] = {}
        seeds = {term: twin(term, place) for term, place in layout.before.items()}
        ready = {(term.args[0], seeds[term.args[1]]): term for term in products}
        twins = {key: twin(term, shared[term]) for key, term in ready.items()}
        found = derivatives.tangents(after, seeds, lambda *key: twins[key] if key in twins else linear(*key))
        moved = [found.get(term, number(0, term.shape)) for term in after]
        slopes = derivatives.slopes(after, layout.before)
        goals = [*map(Goal, layout.places("after"), after)]
        steep = [slopes.get(term, number(0, term.shape)) for term in after]
        goals += map(Goal, layout.places("slopes"), [slope * slope for slope in steep])
        # Whatever does not depend on the perturbation is computed once.
        known, changing = layout.before | layout.lookups | shared, set(changes)
        given = {goal.term: goal.place for goal in goals} | layout.before | shared
        for term in ordered(moved):
            if not changing.isdisjoint(term.args):
                changing.add(term)
                for source in map(base_of, term.args):
                    if not (source in changing or source in given or source.is_static):
                        goals.append(Goal(given.setdefault(source, scratch.take(source.size)), source))
        self.own = weights.program(goals, known, scratch)
        first = {
            term: place._replace(array=f"first {place.array}")
            for term, place in given.items()
            if not term.is_static
        }
        self.moved = weights.program([*map(Goal, layout.places("after"), moved)], first | changes, scratch)


tangents = lru_cache(maxsize=64)(Tangents)


def advance(
    code: Code,
    shape: Shape,
    weights: Array,
    before: Array,
    after: Array,
    scratch: Array,
    slopes: Array,
    symbol: Array,
) -> None:
    programs, stride = tangents(shape), tangents(shape).layout.states.stride
    rows = {
        "before": before.rows(stride),
        "after": after.rows(stride),
        "scratch": scratch.rows(programs.scratch.stride),
    }
    fixed = {"weights": weights, "slopes": slopes}
    run(code, programs.layout, programs.shared, fixed | rows, shape.rows)
    run(code, programs.layout, programs.own, fixed | rows | {"symbols": symbol}, 1)
    first = {f"first {name}": array.rows(0) for name, array in (fixed | rows).items()}
    others = {name: array.at(1) for name, array in rows.items()}
    run(code, programs.layout, programs.moved, fixed | first | others, shape.rows - 1)


def remove_overlaps(
    code: Code, shape: Shape, vectors: Array, overlaps: Array, row: Index, blocks: Index
) -> None:
    """Subtract from `vectors[row]` its projection on the orthonormal rows before it (`blocks` blocks)."""
    layout = tangents(shape).layout
    vectors, size = vectors.rows(layout.states.stride), layout.state_size
    vector = vectors.at(row)
    for block in code.range(blocks):
        goal = overlaps + block * BLOCK

        def store(_: Integer, column: Integer, value: Vector, goal: Array = goal) -> None:
            goal[0, column] = value

        multiply_transposed(code, vector, vectors.at(block * BLOCK), 1, BLOCK, size, store)

    def subtract(_: Integer, column: Integer, value: Vector) -> None:
        vector[0, column] -= value

    multiply(code, overlaps, vectors, 1, size, row, subtract)
