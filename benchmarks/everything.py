"""Time every public function and command on a small and a ten times larger input; print Markdown tables.

python benchmarks/everything.py [TEXT ...]        only the cases whose names hold any of these

Each case has a fresh process, and its peak memory includes Python and the libraries. A function is timed
after a first call, and a command from start to exit. The other benchmarks hold the peers.
"""

import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import count
from pathlib import Path

from measuring import print_table, timed
from population import SAMPLED

import chaomata as cm

SCALES = 1, 10
TINY = {"recipe": "paper", "hidden_size": 12, "trials": 200, "lengths": [4], "test_trials": 50}
_numbers = count()


def new(suffix=""):
    return f"out-{multiprocessing.current_process().pid}-{next(_numbers)}{suffix}"


def write_inputs():
    """Files named for their scale."""
    for scale in SCALES:
        cm.load_machine(f"random:{700 * scale},7,5").save(f"machine{scale}.dot")
        cm.sample("dyck:2,3", 30_000 * scale).save(f"words{scale}.csv")
        cm.train("dihedral:3", **SAMPLED, hidden_size=round(45 * scale**0.5), seed=5).network.save(
            f"net{scale}.safetensors"
        )
        group = cm.load_machine(f"cyclic:{4 * scale}")
        rough = cm.train(group, **SAMPLED, trials=20_000, seed=5).network
        rough.save(f"rough{scale}.safetensors")
        hardened = cm.hardening(rough, group)
        hardened.network.save(f"hard{scale}.safetensors")
        hardened.certificate.save(f"proof{scale}.safetensors")
        keys = TINY | {"machine": "ring:4", "feedback_scale": [0.5, 1, 2], "seeds": 20 * scale}
        Path(f"study{scale}.toml").write_text(
            "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        )
        cm.sweep(f"study{scale}.toml", f"study{scale}")


def net(scale=1):
    return cm.load_network(f"net{scale}.safetensors")


def machine(scale):
    return cm.load_machine(f"machine{scale}.dot")


def hard(scale):
    return cm.load_network(f"hard{scale}.safetensors"), cm.load_machine(f"cyclic:{4 * scale}")


def results(scale):
    return cm.load_results(f"study{scale}")


def torch_model(scale):
    from torch import nn

    size = round(300 * scale**0.5)
    return nn.Sequential(nn.GRU(5, size), nn.Linear(size, 3))


TRANSITIONS, WORDS, WEIGHTS, RUNS, STATES = (
    "4,900 transitions",
    "30,000 words",
    "45² weights",
    "60 runs",
    "4 states",
)
# For each name: the small input, and a function from the scale to the call to time.
FUNCTIONS = {
    "load_machine": (TRANSITIONS, lambda s: partial(machine, s)),
    "Machine.save": (TRANSITIONS, lambda s: partial(machine(s).save, new(".dot"))),
    "Machine.minimize": (TRANSITIONS, lambda s: machine(s).minimize),
    "Machine.equivalent": (TRANSITIONS, lambda s: partial(machine(s).equivalent, machine(s))),
    "Machine.profile": (TRANSITIONS, lambda s: machine(s).profile),
    "sample": (WORDS, lambda s: partial(cm.sample, "dyck:2,3", 30_000 * s)),
    "load_dataset": (WORDS, lambda s: partial(cm.load_dataset, f"words{s}.csv")),
    "Dataset.save": (WORDS, lambda s: partial(cm.load_dataset(f"words{s}.csv").save, new(".csv"))),
    "train, on a machine": (
        "10,000 trials",
        lambda s: partial(cm.train, "dihedral:5", trials=10_000 * s, stop_when_solved=False),
    ),
    "train, on data": (WORDS, lambda s: partial(cm.train, cm.load_dataset(f"words{s}.csv"), trials=3000 * s)),
    "evaluate": ("length 1,000", lambda s: partial(cm.evaluate, net(), "dihedral:3", 1000 * s)),
    "Network.save": (WEIGHTS, lambda s: partial(net(s).save, new())),
    "load_network": (WEIGHTS, lambda s: partial(net, s)),
    "from_torch": ("3 × 300² weights", lambda s: partial(cm.from_torch, torch_model(s))),
    "sweep": (RUNS, lambda s: partial(cm.sweep, f"study{s}.toml", new())),
    "estimate": (RUNS, lambda s: partial(cm.estimate, f"study{s}.toml")),
    "load_results": (RUNS, lambda s: partial(results, s)),
    "study_network": (RUNS, lambda s: partial(cm.study_network, results(s), feedback_scale=1, seed=3)),
    "write_report": (RUNS, lambda s: partial(cm.write_report, results(s), new())),
    "write_comparison": (RUNS, lambda s: partial(cm.write_comparison, results(s), results(s), new())),
    "lyapunov_spectrum": (WEIGHTS, lambda s: partial(cm.lyapunov_spectrum, net(s), 10, "dihedral:3")),
    "gradient_flow": (WEIGHTS, lambda s: partial(cm.gradient_flow, net(s), "dihedral:3")),
    "state_pca": ("100 words", lambda s: partial(cm.state_pca, net(), "dihedral:3", count=100 * s)),
    "find_orbits": (WEIGHTS, lambda s: partial(cm.find_orbits, net(s))),
    "accuracy_by_length": (WEIGHTS, lambda s: partial(cm.accuracy_by_length, net(s), "dihedral:3")),
    "write_inspection": (
        WEIGHTS,
        lambda s: partial(cm.write_inspection, net(s), "dihedral:3", out=new(".html")),
    ),
    "extract": (WEIGHTS, lambda s: partial(cm.extract, net(s))),
    "refute": (STATES, lambda s: partial(cm.refute, *hard(s))),
    "verify, hardened": (STATES, lambda s: partial(cm.verify, *hard(s))),
    "check_certificate": (STATES, lambda s: partial(cm.check_certificate, f"proof{s}.safetensors", *hard(s))),
    "harden": (STATES, lambda s: partial(cm.harden, f"rough{s}.safetensors", f"cyclic:{4 * s}")),
}
# {s} is the scale, {n} four times it, and {out} a new name.
COMMANDS = {
    "machine list": "",
    "machine show machine{s}.dot": TRANSITIONS,
    "machine convert machine{s}.dot {out}.jff": TRANSITIONS,
    "machine sample dyck:2,3 {out}.csv --count {s}0000": "10,000 words",
    "train dihedral:5 --trials {s}0000 --no-stop-when-solved": "10,000 trials",
    "evaluate net1.safetensors dihedral:3 --lengths {s}000": "length 1,000",
    "sweep study{s}.toml --out {out}": RUNS,
    "report study{s} --out {out}": RUNS,
    "reproduce --seeds 1 --trials {s}000 --out {out}": "1,000 trials a run",
    "inspect net{s}.safetensors dihedral:3 --out {out}.html": WEIGHTS,
    "extract net{s}.safetensors --out {out}.dot": WEIGHTS,
    "verify net{s}.safetensors dihedral:3": WEIGHTS,
    "harden rough{s}.safetensors cyclic:{n} --out {out}": STATES,
    "check proof{s}.safetensors hard{s}.safetensors cyclic:{n}": STATES,
}
# A child's recorded peak starts from its parent's size, so commands are started by a small process.
LAUNCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss / 1024)
"""


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def time_function(name):
    prepare = FUNCTIONS[name][1]
    prepare(1)()
    return [(timed(prepare(scale))[0], peak_megabytes()) for scale in SCALES]


def time_command(line):
    for scale in SCALES:
        words = [sys.executable, "-m", "chaomata", *line.format(s=scale, n=4 * scale, out=new()).split()]
        seconds, done = timed(subprocess.run, [sys.executable, "-c", LAUNCHER, *words], capture_output=True)
        status, megabytes = map(float, done.stdout.split())
        assert status in ((0, 1, 3) if line.startswith("verify") else (0,)), done.stderr
        yield seconds, megabytes


def in_fresh_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def row(name, small, measured):
    seconds, megabytes = zip(*measured, strict=True)
    return [
        f"`{name}`",
        small,
        *(f"{value:.3g}" for value in seconds),
        *(f"{value:.0f}" for value in megabytes),
    ]


def main():
    def chosen(cases):
        return [name for name in cases if any(text in name for text in sys.argv[1:] or [""])]

    header = ["Small input", "Small, s", "Ten times, s", "Small, MB", "Ten times, MB"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        in_fresh_process(write_inputs)
        print_table(
            ["Function", *header],
            (
                row(name, FUNCTIONS[name][0], in_fresh_process(time_function, name))
                for name in chosen(FUNCTIONS)
            ),
        )
        print_table(
            ["Command", *header],
            (
                row(re.match(r"machine \w+|\w+", line)[0], COMMANDS[line], time_command(line))
                for line in chosen(COMMANDS)
            ),
        )


if __name__ == "__main__":
    main()
