"""Tables of words as pandas, spreadsheets and people save them: read as meant, or refused by the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chaomata import Dataset, load_dataset
from chaomata.errors import FileError
from chaomata.tasks.load import load_task


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"

    def file(text):
        path.write_bytes(text.encode())
        return path

    return file


CONTAINERS = [list, tuple, np.array, lambda word: list(np.array(word)), lambda word: repr(np.array(word))]
ALPHABETS = [
    [0, 1],
    [-1, 7, 100],
    ["a", "b"],
    ["coin", "push button", "it's", "a,b"],
    [0.5, 1.0],
    [True, False],
]


@pytest.mark.parametrize("container", CONTAINERS)
@given(data=st.data())
def test_columns_that_pandas_writes(file, container, data):
    symbols = data.draw(st.sampled_from(ALPHABETS))
    words = [symbols, *data.draw(st.lists(st.lists(st.sampled_from(symbols), max_size=50), max_size=4))]
    labels = [len(word) % 2 for word in words]
    table = pd.DataFrame({"word": [container(word) if word else None for word in words], "label": labels})
    loaded = load_task(file(table.to_csv(index=data.draw(st.booleans())))).given
    assert loaded.fingerprint == Dataset.from_lists(words, labels).fingerprint


@pytest.mark.parametrize(
    ("text", "word", "outputs"),
    [
        ('word,label\n"[a, b]",1\n[b],0\n', "a b", "0 1"),
        ('word,label\n"tensor([0, 1])",1\ntensor([1]),0\n', "0 1", "0 1"),
        ("symbols,label\r\n[0 1],1\r\n[1],0\r\n", "0 1", "0 1"),
        ("word,label\n[ [ ] ],1\n[ ],1\n", "[ [ ] ]", "1"),
        ("word,label\n(a (b b) a),1\n(a b),0\n", "(a (b b) a)", "0 1"),
        ("word,label\n(),1\n(()),1\n", "( )", "1"),
        ("word,label\n1-2,1\n1+2-1,2\n2-1-1,0\n", "1 - 2", "0 1 2"),
        ("word,label\nab,Even\nb,odd\nbb,Even\nba,EVEN\n", "a b", "Even odd"),
        ("word,label\nab,y\nb,N\nbb,Y\nba,y\n", "a b", "N y"),
        ("word\tlabel\nab\tyes\nb\tno\nbb\tYES\n", "a b", "no yes"),
        ("word,label\nab,a\nb,A\nbb,ab\nba,AB\n", "a b", "A AB a ab"),
        ("word,label\nab,true\nb,false\nbb,maybe\n", "a b", "false maybe true"),
        ("word,label\nab,no\nbab,yes\nbb,no\n", "a b", "no yes"),
        ("word,label\nab,typeA\nb,typeA\nbb,typeB\n", "a b", "typeA typeB"),
        ("word,parity\nab,even\nb,odd\n", "a b", "even odd"),
        ("parity,word\neven,ab\nodd,b\n", "a b", "even odd"),
        ("label,x\n1,ab\n0,b\n", "a b", "0 1"),
        ("id,input,label,notes\n1,ab,1,checked\n2,b,0,\n", "a b", "0 1"),
        ("run,input,label\n1,ab,1\n1,b,0\n", "a b", "0 1"),
        ("word,label\nab,1\nb,0\nbb,-1\nba,0.5\n", "a b", "-1 0 0.5 1"),
        ("word,label\nab,yes\nb,no\nbb,go\nba,stop\naa,left\n", "a b", "go left no stop yes"),
        ("word,label\nab,Not Valid\nbab,Valid\nbb,not valid\nba,Not Valid\n", "a b", "Not Valid Valid"),
        ("word,label\n" + "ab,even\nb,odd\n" * 5 + "bb,EVen\n", "a b", "even odd"),
        ("word,label\n" + "ab,yes\nb,no\n" * 15 + "bb,maybe\n", "a b", "maybe no yes"),
        ("word,label\nab,ACK\nb,ACK\nbb,NACK\n", "a b", "ACK NACK"),
        ("word,label\nab,on\nb,on\nbb,ok\nba,class1\naa,class1\na,class2\n", "a b", "class1 class2 ok on"),
        (
            "word,label\nreset,idle\ncoin,paid\ncoin coin,paid\ncoin up,on\nup up,on\n",
            "reset",
            "idle on paid",
        ),
        ("word,label\nup,on\nup up,on\nup up up,on\nreset,idle\n", "up", "idle on"),
        ("run,word,label,action\n1,ab,1,keep\n1,ba,0,keep\n", "a b", "0 1"),
        ("| word | label |\n|---|:--|\n| ab | 1 |\n| b | 0 |\n", "a b", "0 1"),
        ("0,even\n1,odd\n2,even\n3,odd\n", "0", "even odd"),
        ("2 2:0\n1 2 a b\n0 1 b\n", "a b", "reject accept"),
        ("2:0 2:0\n1 2 a b\n0 1 b\n", "a b", "reject accept"),
    ],
)
def test_read_as_meant(file, text, word, outputs):
    data = load_task(file(text)).given
    assert (" ".join(data.word(0)), " ".join(data.outputs)) == (word, outputs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("even,ab\nodd,b\neven,bb\n", "which column holds the words"),
        ("y,x\n1,01\n0,1\n1,11\n0,0\n", "which column holds the words"),
        ("0,ab\n1,b\n2,bb\n", "which column holds the words"),
        ("word,label\n(text),(0 or 1)\nab,1\nb,0\n", "line 2: the row seems to be a note"),
        ("word,label\nstring,kind\nab,even\nb,odd\nbb,even\na,odd\n", "line 2: the row seems to be a note"),
        ("word,label\nab,1\nb,0\nchecked by,Kim\n", "line 4: the row seems to be a note"),
        ("word,label\nab,1\nb,0\nbb,1\nCount,3\n", "line 5: the row seems to be a note"),
        ("word,label\ngo up,1\ngo,0\nup,1\nTotal:,3\n", "line 5: the row seems to be a note"),
        (
            "word,label\nab,1\nb,0\nbb,1\na,0\npositives,2\nnegatives,2\n",
            "line 6: the row seems to be a note",
        ),
        ("word,label\nab,x\nb,y\nbb,x\nOrigin,lab notebook\n", "line 5: the row seems to be a note"),
        ("word,label\nab,odd\nb,odd\nbb,od\n", "'od' occurs once"),
        ("word,label\nab,ok\nb,ok\nbb,okk\n", "'okk' occurs once"),
        ("word,label\nab,class1\nb,class1\nbb,clas1\n", "'clas1' occurs once"),
        ("word,label\nab,positive\nb,positive\nbb,postitve\n", "'postitve' occurs once"),
        ("word,label\nab,even\nb,even\nbb,EVen\n", "'EVen' occurs once"),
        ("word,label\n" + "a,valid\n" * 9 + "b,vaild\n" * 2, "'vaild' occurs twice"),
        ("word,label\nab,Y\nb,N\nbb,Yes\n", "'Yes' is neither y nor n"),
        ("word,label\nab,1\nNA,0\n", "line 3: the word is lost"),
        ('word,label\n"<a,b>",1\n"<b,a,b>",0\n', "flat list"),
        ("word,label\n[0. 1.],1\n[ 1. nan],0\n", "line 3: the words seem to be padded with nan"),
        ("word,label\nab,yes\nb,no\nbb,yse\n", "line 4: 'yse' is neither yes nor no"),
        ("word\tlabel\nab\tTRUE\nb\tFALSE\nbb\tFLASE\n", "line 4: 'FLASE' is neither"),
        ("word,label\nab,true\nb,false\nbb,1\n", "line 4: '1' is neither"),
        ("word,label\nab,accept\nb,reject\nbb,accepted\n", "line 4: 'accepted' is neither"),
        ("word,label\nab,1\nb,0\nbb,O\n", "line 4: 'O' is neither 1 nor 0"),
        ("word,label\nab,even\nb,odd\nbb,even\naa,evne\n", "line 5: the label 'evne' occurs once"),
        ("word,label\nab,1\nb,0\nbb,1 (unsure)\n", "line 4: '1 .unsure.' is neither"),
        ("word,label\nab,1\n#NAME?,0\n", "line 3: the word is lost"),
        ("id,input,output\n1,coin,beep\n1,push,tea\n2,coin,beep\n", "one event a row"),
        ('symbols,label\r\n"[[0, 1], [1, 0]]",1\r\n', "flat list"),
        ("word,label\na,TRUE\nb,FALSE\nab,FALES\nbb,TURE\naa,Treu\n", "line 4: 'FALES' is neither"),
        ("word,label\n" + "a,TRUE\nb,FALSE\n" * 10 + "ab,WAHR\n", "line 22: 'WAHR' is neither"),
        ("word,label\n(0 1),1\n(1 0 0),0\n", "flat list"),
        ("word;label\n101,0;1\n11,0;0\n", "saved as numbers"),
        ('word,label\n11,1\n"10,011",0\n', "line 3: the words were saved as numbers"),
        ("word,label\n'ab',1\n'b',0\n", "quotes"),
        ("word,label\n[[0 1] [1 0]],1\n[[1 0]],0\n", "line 2: .*flat list"),
        ("word,label\n\"['a', 'b']\",1\nb,0\n", "line 2: .*flat list"),
        ('word,label\n"(0,1) (1,1)",1\n"(0,0) (0,1)",0\n', "flat list"),
        ("word,label\na;b;a,1\nb;a,0\na,1\n", "; seems to divide the symbols"),
        ("word,label\ngo->stop->go,1\ngo->go,0\n", "-> seems to divide the symbols"),
        ("word,label\nab,1\nε,0\n", "line 3: if 'ε' stands for the empty word"),
        ("word,label\nab,1\n<empty>,0\n", "line 3: if '<empty>' stands for the empty word"),
        ("input,target\na b,x y\nb,y\n", "label for every step"),
        ('input,target\n"[1, 0]","[1, 1]"\n"[0, 1]","[0, 1]"\n', "label for every step"),
        ("input,target\n110,100\n01,01\n1,1\n", "label for every step"),
        ("input,target\n110,100\n010,011\n101,110\n", "label for every step"),
    ],
)
def test_doubts_yield_to_the_literal_reading(file, text, message):
    with pytest.raises(FileError, match=f"{message}.*literal:"):
        load_task(path := file(text))
    assert len(load_task(f"literal:{path}").given) >= text.count("\n") - 1


@pytest.mark.parametrize("load", [load_task, load_dataset])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ab\nb\nbb\n", "the words have no labels"),
        ("id,word\n1,ab\n2,b\n", "the words have no labels"),
        ("word,notes\nab,from log\nb,by hand\n", "the words have no labels"),
        ("2 2\n2 0 1\n0\n", "the words have no labels"),
        ("1,ab,TRUE\n2,b,FALSE\n", "3 columns, and no header"),
        ("trace,symbol,label\n1,x,0\n1,y,1\n2,y,0\n", "one event a row"),
        ("Case ID,Activity,Result\n1,pay bill,ok\n1,leave,ok\n2,leave,bad\n", "one event a row"),
        ("1 2:d/size\n1 1 a:3\n", "FlexFringe's attributes"),
        ("2 1\n1 1 a/x\n1 1 a/y\n", "FlexFringe's attributes or outputs"),
        ("1 1\n1 1 a\n1 1\n0 1 a\n", "line 3: the file holds several data sets"),
        ("word,label\n[0 1 ... 1 0],1\n", "line 2: .*left out the middle"),
    ],
)
def test_refusals_name_the_cause(file, load, text, message):
    with pytest.raises(FileError, match=message):
        load(file(text))


def test_answers_that_differ_in_case_are_written_only_where_they_come_back(tmp_path):
    data = Dataset.from_lists(["a", "b", "ab"], ["yes", "Yes", "no"])
    data.save(tmp_path / "data.csv")
    assert load_dataset(tmp_path / "data.csv").fingerprint == data.fingerprint
    with pytest.raises(FileError, match="differ only in case"):
        data.save(tmp_path / "data.txt")
