from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verification.proofs import LAST_SYMBOL, echoing, points_in, random_network
from verification.wired import CELLS, wired, with_noise

import chaomata as cm
from chaomata.compiler import functions
from chaomata.verification import checker
from chaomata.verification.certificate import Certificate, network_fingerprint

MACHINE = cm.load_machine("cerny:3")


@pytest.fixture(scope="module")
def proof():
    network = wired(MACHINE)
    return cm.verify(network, MACHINE).certificate, network


@pytest.fixture(scope="module")
def deep_proof():
    network = echoing()
    return cm.verify(network, LAST_SYMBOL).certificate, network


def changed(certificate, field, place, value):
    array = getattr(certificate, field).copy()
    array[place] = value
    return replace(certificate, **{field: array})


def rebound(certificate, network, machine):
    return replace(
        certificate, network_fingerprint=network_fingerprint(network), machine_fingerprint=machine.fingerprint
    )


def test_the_compiled_tanh_is_within_half_its_allowance():
    none = np.zeros(8)
    identity = cm.Network("tanh", "a", "x", none[:, None], np.eye(8), none, none, none[None], [0])
    # Every 1,021st float32 up to 1e30, subnormal ones included, and every one round the clamp.
    sparse = np.arange(0, np.float32(1e30).view(np.uint32), 1021, np.uint32)
    clamp = np.float32(functions.TANH_CLAMP).view(np.uint32) + np.arange(-5000, 5000)
    x = np.concatenate([sparse, clamp.astype(np.uint32)]).view(np.float32)
    x = np.resize(np.concatenate([x, -x]), (len(x) // 4 + 1, 1, 8))
    computed = identity.run(np.zeros((1, len(x)), int), x).states
    assert abs(computed - np.tanh(x.astype(np.float64))).max() < checker.TANH_ERROR / 2


def test_the_rational_tanh_is_within_half_its_allowance_however_it_is_rounded():
    x = np.linspace(0, 20, 400_001)
    clamped = np.minimum(x, functions.TANH_CLAMP)
    top, bottom = (np.float32(part) for part in (functions.TANH_NUMERATOR, functions.TANH_DENOMINATOR))
    assert min(*top, *bottom) > 0  # so that nothing cancels, and 26 roundings bound the relative error
    exact = clamped * np.polyval(top, clamped**2) / np.polyval(bottom, clamped**2)
    assert abs(exact - np.tanh(x)).max() + 26.01 * checker.ROUNDING < checker.TANH_ERROR / 2


def assert_encloses(network, radius, seed, advance):
    """Three steps from a box: `advance(points, symbol)` stays in the checker's intervals and zonotopes."""
    random = np.random.default_rng(seed)
    items = network.hidden_size * (2 if network.cell == "lstm" else 1)
    middle, only = random.uniform(-1, 1, (1, items)).astype(np.float32).astype(np.float64), np.array([0])
    points, generators = (
        points_in(middle[0] - radius, middle[0] + radius, 64, random),
        radius * np.eye(items)[None],
    )
    bounds = checker._Checker(None, network, LAST_SYMBOL)
    for step, symbol in enumerate(random.integers(2, size=(3, 1))):
        points, parts = advance(points, symbol[0]), bounds.step(middle, generators, only, symbol, step == 0)
        low, high, middle = (
            np.hstack([getattr(part, name) for part in parts]) for name in ("low", "high", "middle")
        )
        generators = checker._generators(parts, only, only)
        assert (low <= points).all() and (points <= high).all()
        # The zonotope's thinnest directions are where a missing term would show.
        directions = np.vstack([np.eye(items), np.linalg.svd(generators[0])[2]]).T
        assert (abs((points - middle) @ directions) <= abs(generators[0] @ directions).sum(axis=0)).all()


@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=25)
@given(
    radius=st.sampled_from([0, 1e-6, 1e-3, 0.05, 0.5, 3]),
    gain=st.sampled_from([0.01, 1, 5, 1000]),
    seed=st.integers(0, 1000),
)
def test_enclosures_hold_what_the_kernel_computes(cell, radius, gain, seed):
    network = random_network(LAST_SYMBOL, cell, 3, min(gain, 50) if cell == "relu" else gain, seed)

    def advance(points, symbol):
        return network.run(np.full((1, 64), symbol), points.reshape(64, -1, 3)).states.reshape(64, -1)

    assert_encloses(network, radius, seed, advance)


@pytest.mark.peers
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("radius", [0, 0.1])
def test_enclosures_hold_what_pytorch_computes(cell, radius):
    import torch

    network = random_network(LAST_SYMBOL, cell, 48, 2.0)
    kinds = {"gru": torch.nn.GRU, "lstm": torch.nn.LSTM}
    module = kinds[cell](2, 48) if cell in kinds else torch.nn.RNN(2, 48, nonlinearity=cell)
    weights = network.state_dict().items()
    module.load_state_dict({name[4:]: torch.from_numpy(array) for name, array in weights if "rnn." in name})

    def advance(points, symbol):
        state = [part.contiguous() for part in torch.from_numpy(points)[None].split(48, dim=2)]
        with torch.no_grad():
            _, after = module(
                torch.eye(2)[symbol].expand(1, 64, 2), tuple(state) if cell == "lstm" else state[0]
            )
        return (torch.cat(after, dim=2) if cell == "lstm" else after)[0].numpy()

    assert_encloses(network, radius, 0, advance)


def test_a_proof_is_accepted_only_for_its_network_and_machine(proof):
    certificate, network = proof
    assert cm.check_certificate(certificate, network, MACHINE)
    assert "another network" in cm.check_certificate(certificate, with_noise(network, 1e-4), MACHINE).reason
    other = MACHINE.starting_at(MACHINE.states[1])
    assert "another machine" in repr(cm.check_certificate(certificate, network, other))


@pytest.mark.parametrize(
    ("field", "place", "value", "reason"),
    [
        ("low", (0, 0), 0.1, "empty"),
        ("low", (1, 0), np.nan, "empty"),
        ("low", (1, 0), -np.inf, "too large"),
        ("high", (1, 0), 1e30, "too large"),
        ("states", 0, 1, "start state"),
        ("states", 1, 2, "output|state"),
        ("states", 1, -1, "no such state"),
        ("states", 1, 3, "no such state"),
        ("successors", (1, 0), -1, "not followed"),
        ("successors", (1, 0), -2, "no such node"),
        ("successors", (1, 0), 99, "no such node"),
        ("successors", (1, 0), 0, "another state"),
    ],
)
def test_tampering_is_rejected(proof, field, place, value, reason):
    certificate, network = proof
    check = cm.check_certificate(changed(certificate, field, place, value), network, MACHINE)
    assert not check and any(part in check.reason for part in reason.split("|"))


def test_moved_shrunk_and_swollen_boxes_are_rejected(proof):
    certificate, network = proof
    low, high, later = certificate.low, certificate.high, np.arange(certificate.n_boxes)[:, None] > 0
    for reason, forged in {
        "network's start": replace(certificate, low=low + 1e-9, high=high + 1e-9),
        "not inside": replace(certificate, high=low),
        "largest": replace(certificate, low=low - later, high=high + later),
        "width": replace(certificate, low=low[:, 1:], high=high[:, 1:]),
    }.items():
        assert reason in cm.check_certificate(forged, network, MACHINE).reason


def test_a_tree_cannot_loop_or_stop_early(deep_proof):
    certificate, network = deep_proof
    assert cm.check_certificate(certificate, network, LAST_SYMBOL)
    inner = certificate.n_nodes - 1
    looping = changed(certificate, "successors", (inner, 0), inner)
    assert "share" in cm.check_certificate(looping, network, LAST_SYMBOL).reason
    cut = changed(certificate, "successors", (inner, 0), -1)
    assert "not followed" in cm.check_certificate(cut, network, LAST_SYMBOL).reason
    astray = changed(certificate, "successors", (inner, 0), 0)
    assert "not inside" in cm.check_certificate(astray, network, LAST_SYMBOL).reason


def test_forged_fingerprints_do_not_help_a_faulty_network_or_machine(proof):
    certificate, network = proof
    transitions = MACHINE.transitions.copy()
    transitions[2, 1] = 0
    for faulty, machine in [
        (with_noise(network, 3.0), MACHINE),
        (replace(network, readout_bias=[2, 0, 0]), MACHINE),
        (replace(network, input_bias=network.input_bias * np.nan), MACHINE),
        (network, replace(MACHINE, transitions=transitions)),
    ]:
        assert not faulty.is_finite or cm.refute(faulty, machine, effort=0.01).counterexample
        assert not cm.check_certificate(rebound(certificate, faulty, machine), faulty, machine)


@pytest.mark.parametrize(
    ("weight", "bias", "accepted"), [(1, 0, True), (0, 0, False), (1, 1e8, False), (1e-46, 0, False)]
)
def test_a_lead_that_rounding_can_take_away_is_no_lead(weight, bias, accepted):
    """The right output is bias + weight · tanh(1) and the wrong one is bias, which wins a tie."""
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    network = cm.Network("tanh", "a", machine.outputs, [[1]], [[0]], [0], [0], [[0], [weight]], [bias, bias])
    certificate = rebound(Certificate("", "", [[0]], [[1]], [0], [[0]]), network, machine)
    assert bool(cm.check_certificate(certificate, network, machine)) == accepted
    assert (network.output("a") == "accept") == accepted


def test_a_sum_that_cancels_is_not_trusted():
    """Exactly, the pre-activation is 1; in float32, 1e8 swallows that."""
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    network = cm.Network("tanh", "a", machine.outputs, [[1]], [[0]], [1e8], [-1e8], [[0], [1]], [0.5, 0])
    certificate = rebound(Certificate("", "", [[-2]], [[2]], [0], [[0]]), network, machine)
    assert network.output("a") == "reject"
    assert not cm.check_certificate(certificate, network, machine)
