"""What a schema, regular expression or grammar costs in writing speed. The target is under 10%.

    python benchmarks/structured_output.py MODEL [--loader llama.cpp] [--threads 2]

A constrained reply and a free one take steps in turn on one model, so that other programs disturb both alike.
Compiling the grammar counts; indexing the vocabulary, which happens once after a load, is shown apart.
"""

import argparse
import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

from plimsoll.catalog import Catalog
from plimsoll.core.events import Failed
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Model, Step
from plimsoll.loaders.light import settle_common
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.hardware import read_hardware
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore
from plimsoll.worker.constraints.constraint import Constraints
from plimsoll.worker.generation import Generation
from plimsoll.worker.protocol import Generate

PROMPT = (
    "<|im_start|>user\nList ten cats as JSON, with name, age and story.<|im_end|>\n<|im_start|>assistant\n"
)
CAT = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}, "story": {"type": "string"}},
    "required": ["name", "age", "story"],
}
GBNF = r"""
root   ::= array
value  ::= object | array | string | [0-9]+ ws
object ::= "{" ws (string ":" ws value ("," ws string ":" ws value)*)? "}" ws
array  ::= "[" ws (value ("," ws value)*)? "]" ws
string ::= "\"" ([^"\\\x00-\x1F] | "\\" ["\\nt])* "\"" ws
ws     ::= | " " | "\n" " "{0,20}
"""
CASES: dict[str, dict[str, Any]] = {
    "JSON mode": {"json_schema": {"type": "object"}},
    "JSON schema": {"json_schema": {"type": "array", "items": CAT, "minItems": 10}},
    "Regular expression": {"regex": r"(- [A-Z][a-z]+, \d{1,2}: [A-Za-z ,']+\.\n){10}"},
    "GBNF": {"grammar": GBNF},
}


class Timed:
    """One reply in a sequence of its own, with the time that its steps have taken."""

    def __init__(
        self,
        model: Model,
        constraints: Constraints,
        seq: int,
        options: SamplingOptions,
        clock: Callable[[], float],
    ) -> None:
        self._model, self._seq, self._clock = model, seq, clock
        prompt = tuple(model.tokenizer.encode(PROMPT, False))
        model.drop(seq)
        model.forward([Step(seq, prompt[:-1], False)])
        started = clock()
        self.generation = Generation(Generate(seq, prompt, options, 1), model, constraints, self._check)
        self.seconds = clock() - started

    def step(self) -> None:
        started = self._clock()
        last = self.generation.decoder.lanes[0][-1:]
        self.generation.advance(self._model.forward([Step(self._seq, last, True)]))
        self.seconds += self._clock() - started

    @staticmethod
    def _check(event: object) -> None:
        if isinstance(event, Failed):
            sys.exit(event.message)


def load(name: str, loader_name: str, threads: int) -> Model:
    folders, hardware, loader = Folders.locate(), read_hardware(), all_loaders()[loader_name]
    facts = Catalog(folders, SettingsStore(folders.settings)).resolve(name, Work())
    options, _ = settle_common(loader, facts, LoadOptions(threads=threads, n_ctx=2048), hardware)
    model: Model = importlib.import_module(f"{loader.package}.model").load_model(
        facts, options, hardware, Work()
    )
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--loader", default="llama.cpp", choices=list(all_loaders()))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=128)
    arguments = parser.parse_args()
    model = load(arguments.model, arguments.loader, arguments.threads)
    clock = (
        time.process_time if arguments.threads == 1 and model.report.device == "CPU" else time.perf_counter
    )
    constraints = Constraints(model)
    first = Timed(model, constraints, 0, SamplingOptions(regex="a"), clock)
    print(f"{read_hardware().cpu}, {model.report.device}, threads: {arguments.threads}")
    print(f"Indexing {model.vocabulary_size:,} tokens: {first.seconds:.2f} s")
    for name, structure in CASES.items():
        for way, temperature in (("greedy", 0), ("sampled", 0.7)):
            options = SamplingOptions(temperature=temperature, ban_eos_token=True)
            free = Timed(model, constraints, 0, options, clock)
            held = Timed(model, constraints, 1, options.updated(structure), clock)
            steps = 0
            while steps < arguments.tokens and not held.generation.ended:
                free.step()
                held.step()
                steps += 1
            print(
                f"{name}, {way}, {steps} tokens: {steps / held.seconds:.1f} tokens/s, "
                f"free {steps / free.seconds:.1f}, cost {1 - free.seconds / held.seconds:.1%}"
            )


if __name__ == "__main__":
    main()
