"""Logits processors from their source."""

from plimsoll.core.extension_code import ExtensionCode
from plimsoll.worker.protocol import Processor


def processor(root, source, settings="{}", name="mine", revision=0):
    """`source` defines `make`."""
    folder = root / name
    folder.mkdir(exist_ok=True)
    (folder / "steer.py").write_text(source)
    return Processor(ExtensionCode(name, folder, "steer:make"), settings, revision)


def processing(body):
    """The source of a processor that runs this one line for each token."""
    return (
        "import numpy as np\n"
        "def make(settings, tokenizer):\n"
        "    def process(tokens, logits):\n"
        f"        {body}\n"
        "    return process\n"
    )
