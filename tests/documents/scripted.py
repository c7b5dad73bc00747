"""A back end whose replies a test writes, for what no real model does on demand."""

import re
import threading
from pathlib import Path

from plimsoll.core.events import Done, Failed, Progress, Text, Usage
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.backend import LoadedModel
from plimsoll.engine.job import Job
from plimsoll.options.load import LoadOptions

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
MARKERS = frozenset({"<|im_start|>", "<|im_end|>"})


def pieces(text):
    return re.findall(r"<\|im_\w+\|>| ?[A-Za-z]{1,6}|.", text, re.DOTALL)


def cost(piece):
    """Like a real tokenizer's, its counts do not add up, and one character may take several tokens."""
    return 1 if piece.isascii() else len(piece.encode()) - 1


def fenced(prompt):
    return [text for _, text in re.findall(r'^("{3,})\n(.*?)\n\1$', prompt, re.DOTALL | re.MULTILINE)]


class Scripted:
    def __init__(self, reply, n_ctx=512, template=CHATML, longest=0, markers=frozenset()):
        self.reply = reply
        self.prompts = []
        self.requests = []
        self.longest = longest
        tokenizer = TokenizerInfo(template, control_markers=MARKERS, visible_markers=markers)
        facts = ModelFacts("scripted", Path("scripted.gguf"), "gguf")
        self.model = LoadedModel(facts, "llama.cpp", "", LoadOptions(n_ctx=n_ctx), "CPU", tokenizer, ())

    def wait_until_ready(self, cancel=None):
        return self.model

    def longest_context(self):
        return max(self.longest, self.model.n_ctx)

    def encode(self, prompt):
        return [0] * sum(map(cost, pieces(prompt.text)))

    def submit(self, request):
        job = Job()
        if request.sampling.ban_eos_token:  # it is being timed
            job.emit(Done("length", Usage(100, 0, 6, 1.0, 0.5, 5), 0))
            return job
        self.prompts.append(request.prompt.text)
        self.requests.append(request)
        threading.Thread(target=self._write, args=[request, job], daemon=True).start()
        return job

    def _write(self, request, job):
        length = len(self.encode(request.prompt))
        limit = min(request.sampling.max_new_tokens or self.model.n_ctx, self.model.n_ctx - length)
        job.emit(Progress(length, length))
        try:
            assert limit > 0, "The prompt does not fit."
            written = pieces(self.reply(request.prompt.text, job))
        except Exception as error:
            return job.emit(Failed(str(error)))
        job.emit(Text("".join(written[:limit])))
        reason = "cancelled" if job.cancelled.is_set() else "length" if len(written) > limit else "end"
        job.emit(Done(reason, Usage(length), 0))
