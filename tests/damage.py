"""Seeded damage to text, for fuzzing the parsers."""

import random

PIECES = [
    *"\"'<>{}[],;:|/\\&#-=@*\t\r\n \x00é²0",
    "->",
    "&#0;",
    "&#55296;",
    "9" * 30,
    "<eps>",
    "subgraph",
    "''",
]


def damaged(text, count, seed=0):
    """`count` copies of `text`, each cut short or with a few pieces inserted, deleted or repeated."""
    generator = random.Random(seed)
    for _ in range(count):
        copy = text
        for _ in range(generator.randint(1, 3)):
            begin = generator.randrange(len(copy) + 1)
            end = begin + generator.randint(0, 12)
            copy = generator.choice(
                [
                    copy[:begin],
                    copy[:begin] + copy[end:],
                    copy[:end] + copy[begin:],
                    copy[:begin] + generator.choice(PIECES) + copy[begin:],
                    copy[:begin] + generator.choice(PIECES) + copy[begin + 1 :],
                ]
            )
        yield copy
