from contextlib import suppress

import pytest
from damage import damaged
from hypothesis import given
from hypothesis import strategies as st

from chaomata.csv_text import protect, restore
from chaomata.errors import ChaomataError, FileError
from chaomata.machines.load import read_machine
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.dataset_files import holds_sequences
from chaomata.tasks.load import load_dataset

CLEAN = Dataset.from_lists(["", "ab", "b", "aab"], [False, True, False, True])
SPELLINGS = [
    "\tFALSE\nab\tTRUE\nb\tFALSE\naab\tTRUE\n",
    "\ufeffMy data\r\n\r\n\tfalse\t\r\nab\tTrue\t\r\n\t\t\r\nb\tfalse\t\r\naab\ttrue",
    "4 2\n0 0\n1 2 a b\n0 1 b\n1 3 a a b\n",
    "4\t2\r\n0\t0\r\n\r\n1\t2\ta\tb\r\n0\t1\tb\r\n1\t3\ta\ta\tb",
    "word,label\n,reject\nab,accept\nb,reject\naab,accept\n",
    "Exported, today;;\n;;\nID;LABEL;Sequence;;\n1;FALSE;;;\n2;TRUE;a b;;\n3;FALSE;b;;\n4;TRUE;a a b;;\n",
    "sep=;\nwoord;geldig\n;FALSE\nab;TRUE\nb;FALSE\naab;TRUE\n",
    "FALSE,\nTRUE,ab\nFALSE,b\nTRUE,aab\n",
    'word,label\n,False\n"a,b",True\nb,False\n"a,a,b",True\n',
    """,tokens,label\n0,[],False\n1,"['a', 'b']",True\n2,['b'],False\n3,"['a', 'a', 'b']",True\n""",
]
awkward = st.text("ab0 \t\n,;|\"'=+-@&#[]?猫", min_size=1, max_size=3)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"

    def file(text):
        path.write_bytes(text.encode())
        return path

    return file


@pytest.mark.parametrize("text", SPELLINGS)
def test_spellings_of_one_data_set(file, text):
    assert holds_sequences(file(text))
    assert load_dataset(file(text)).fingerprint == CLEAN.fingerprint


def test_numbers_and_brackets_are_words_too(file):
    data = load_dataset(file("0011\t1\n10\t0\n"))
    assert (data.word(0), data.outputs) == (tuple("0011"), ("0", "1"))
    assert load_dataset(file("word,label\n[],1\n[[]],1\n")).word(1) == tuple("[[]]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no labelled sequences"),
        ("word,label\n", "no sequences"),
        ("ab\tTRUE\nb\tTR", "line 2: .*cut short"),
        ("ab\tTRUE\nb\tFALSE\nba", "line 3: the row has no label"),
        ("ab\tTRUE\nb\tFLASE\nba\tTRUE\n", "line 2: 'FLASE' is neither"),
        ("word,label\na,b,1\n", "line 2: the row has 3 cells"),
        ("word,label\n101,1\n1.01E+12,0\n", "line 3: the words were saved as numbers"),
        ("mot,genre\n" + "a,x\nb,y\n" * 4, "line 1: 'genre' may be a label or a column's name"),
        ("word,label\nab,1\nb a,0\nbb,1\n", "line 2: 'ab' may be one symbol or several, since line 3"),
        ("word,label\nab,1\nb,1\nTotal,2\n", "line 4: .*total"),
        ("word,label\nab,1\nb,N/A\na,0\n", "line 3: the row has no label"),
        ("word,label\nab,1\nb,1.0\n", "line 3: .*also spelled"),
        ("3 2\n1 1 a\n", "promises 3 sequences"),
        ("1 1\n1 2 a b\n", "promises 1 symbols"),
        ("1 2\n1 3 a b\n", "line 2: the line states the length 3"),
        ("1 2\n-1 1 a\n", "line 2: the word is unlabelled"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(FileError, match=message):
        load_dataset(file(text))


@pytest.mark.parametrize(
    "text",
    [
        ",0,1\n>p,p,q\n@q,q,p\n",
        ",x,y\n>p,p,q\nq,q,p\n",
        "state,input,next,output\np,a,p,x\n",
        "Title\nstate,tick\np,q\nq,p\n",
        ",tick\n>p,q\nq,p\n",
    ],
)
def test_machines_are_not_data(file, text):
    assert not holds_sequences(file(text))
    assert read_machine(file(text), start="p").states[0] == "p"


def test_catalog_names_are_not_data():
    assert not holds_sequences("cerny:3")
    assert not holds_sequences("x" * 5000)


@pytest.mark.parametrize("suffix", [".csv", ".abbadingo", ".txt"])
@given(data=st.data())
def test_round_trips(file, suffix, data):
    symbols = st.sampled_from("ab01;|=-[]猫") if suffix == ".txt" else awkward
    labels = st.sampled_from(["2", "odd one", "x"]) if suffix == ".txt" else awkward
    labels = data.draw(st.sampled_from([st.booleans(), labels.filter(lambda label: label != "0")]))
    rows = data.draw(st.lists(st.tuples(st.lists(symbols, max_size=3), labels), min_size=1, max_size=5))
    dataset = Dataset.from_lists([["a"], *(word for word, _ in rows)], [rows[0][1], *(y for _, y in rows)])
    path = file("").with_suffix(suffix)
    dataset.save(path, overwrite=True)
    assert holds_sequences(path)
    assert load_dataset(path).fingerprint == dataset.fingerprint


def test_save_refuses_what_would_be_lost(file, tmp_path):
    with pytest.raises(FileError, match="already exists"):
        CLEAN.save(file("precious"))
    with pytest.raises(FileError, match="cannot hold 'coin'"):
        Dataset.from_lists([["coin"]], [True]).save(tmp_path / "data.txt")


@given(awkward)
def test_protected_cells_are_no_formulas(cell):
    assert restore(protect(cell).strip()) == cell
    assert protect(cell)[0] not in "=+-@\t\r" or float(cell) <= 0


@pytest.mark.parametrize("text", SPELLINGS)
def test_damaged_files_never_crash(file, text):
    for copy in damaged(text, 80):
        with suppress(ChaomataError):
            holds_sequences(file(copy))
            assert len(load_dataset(file(copy))) > 0


def test_public_data_agrees_with_its_machine(public_machines):
    data = load_dataset(public_machines / "mlregtest/SL.4.2.0_Dev.txt")
    machine = read_machine(public_machines / "att/04.04.SL.2.1.0.att")
    assert (len(data), len(data.symbols), data.labels.sum()) == (1000, 4, 500)
    assert all(machine.output(data.word(i)) == data.outputs[label] for i, label in enumerate(data.labels))
