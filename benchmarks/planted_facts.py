"""How many of ten facts, planted at ten depths of a long text, reach the answer.

python benchmarks/planted_facts.py MODEL TEXT_FILE [--only parts,truncated,one-pass] [--threads N]
"""

import argparse
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

from plimsoll.app import Runtime
from plimsoll.core.folders import Folders
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.reading import read_file
from plimsoll.documents.results import AnalysisEvent, Answer, Noted
from plimsoll.documents.splitting import sentences
from plimsoll.documents.task import Task
from plimsoll.engine.backend import Backend
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

INSTRUCTION = "List every secret code in the text, and what it opens."
# Each by the code that must reach the answer.
FACTS = {
    "4821": "The secret code that opens the green gate is 4821.",
    "7395": "The pantry has a secret code, and it is 7395.",
    "1648": "The secret code for the clock tower is 1648.",
    "5072": "Nobody knew that 5072 was the secret code of the boat house.",
    "9236": "The iron chest opens with the secret code 9236.",
    "3817": "Only the code 3817 will open the wine cellar.",
    "6450": "The secret code of the library is 6450.",
    "2963": "The stable could be opened with the code 2963.",
    "8104": "The attic is opened by the secret code 8104.",
    "5729": "Whoever whispers the secret code 5729 is let into the bakery.",
}
# Five more, counted apart. They lack the instruction's words, so only the model can find them.
REWORDED = {
    "3468": "To unlock the tool shed, one must dial the combination 3468.",
    "9152": "The password of the old mill is 9152.",
    "6783": "Only the hidden number 6783 will unlock the dovecote.",
    "2540": "The combination of the lock on the dairy is 2540.",
    "7916": "Whoever knows the password 7916 may enter the chapel.",
}
LONG_TOKENS, SHORT_TOKENS, CONTEXT, ONE_PASS_CONTEXT = 11_000, 5_800, 2048, 8192


def planted(text: str, tokens: int, backend: Backend) -> str:
    """The text's start, with the facts after sentences at 5%, 15% and so on: `tokens` in all."""
    depths = {(tenth + 0.5) / 10: fact for tenth, fact in enumerate(FACTS.values())}
    depths |= {(fifth + 0.5) / 5: fact for fifth, fact in enumerate(REWORDED.values())}
    length = tokens * 4
    for _ in range(4):
        cut = text[:length]
        ends = [end for _, end in sentences(cut) if cut[:end].rstrip("’)").endswith((".", "!", "?"))]
        for depth, fact in sorted(depths.items(), reverse=True):
            at = next(end for end in ends if end >= length * depth)
            cut = f"{cut[:at]} {fact}{cut[at:]}"
        length = length * tokens // len(backend.encode(Prompt(cut)))
    return cut


def found(text: str) -> str:
    facts, reworded = (sum(code in text for code in codes) for codes in (FACTS, REWORDED))
    return f"{facts} of 10, and {reworded} of 5 reworded"


def show(event: AnalysisEvent) -> None:
    if isinstance(event, Noted):
        print(f"Part {event.notes.part + 1}: {event.notes.text!r}, refused {event.notes.unverified}")


def task_for(text: str) -> Task:
    return Task([Document("book.txt", text)], INSTRUCTION, SamplingOptions(temperature=0), True)


def truncated(text: str, runtime: Runtime, backend: Backend) -> str:
    """As much of its end as fits. Unlike the usual truncation, this keeps the instruction."""
    tokens = CONTEXT * 3 // 4
    while len(backend.encode(Prompt(text))) > tokens - 128:
        text = text[len(text) // 50 :]
    assert runtime.analyses.plan(backend, task_for(text), Work()).method == "whole"
    return text


def report(way: str, answer: Answer, seconds: float) -> None:
    own, _, _ = answer.text.partition("Also found in the text:")
    print(answer.text, *answer.notices, sep="\n")
    print(f"== {way}, {len(answer.read)} parts, {seconds:.0f} s")
    print(f"== In the answer: {found(answer.text)}")
    print(f"== In what the model itself wrote of it: {found(own)}")
    print("== Invented codes:", len(set(re.findall(r"\b\d{4}\b", own)) - {*FACTS, *REWORDED}))
    if answer.notes:
        quotes = [quote.text for notes in answer.notes for quote in notes.quotes if not quote.by_words]
        print(f"== Quoted in the notes by the model itself: {found(' '.join(quotes))}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--only", default="parts,truncated,one-pass")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--user-data-dir", help="Keeps finished parts, so that a stopped run resumes.")
    arguments = parser.parse_args()
    book = read_file(arguments.text).text
    with (
        tempfile.TemporaryDirectory() as data,
        closing(Runtime(Folders.locate(Path(arguments.user_data_dir or data)))) as runtime,
    ):
        for way in arguments.only.split(","):
            n_ctx = ONE_PASS_CONTEXT if way == "one-pass" else CONTEXT
            threads = {"threads": arguments.threads} if arguments.threads else {}
            backend = runtime.models.load(arguments.model, LoadOptions(n_ctx=n_ctx).updated(threads))
            text = planted(book, SHORT_TOKENS if way == "one-pass" else LONG_TOKENS, backend)
            text = truncated(text, runtime, backend) if way == "truncated" else text
            started = time.perf_counter()
            plan = runtime.analyses.plan(backend, task_for(text), Work())
            print(plan.description)
            report(way, runtime.analyses.run(backend, plan, Work(), show), time.perf_counter() - started)


if __name__ == "__main__":
    main()
