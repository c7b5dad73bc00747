"""How a message will be read, told before it is sent."""

from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.chats.attachments.holdings import LONG_MESSAGE
from plimsoll.chats.attachments.planner import is_too_long
from plimsoll.chats.attachments.wording import instruction_in
from plimsoll.chats.text import MAX_CHARACTERS
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.intent import intent_of
from plimsoll.documents.reading import read_pasted
from plimsoll.documents.service import Analyses
from plimsoll.documents.task import Task
from plimsoll.documents.timing import in_words
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.options.sampling import SamplingOptions


@dataclass(frozen=True)
class Forecast:
    description: str
    whole: bool
    longer: int | None = None  # a context that would hold it all, and fits in memory


def forecast(
    analyses: Analyses,
    backend: Backend,
    model: LoadedModel,
    documents: Sequence[Document],
    text: str,
    sampling: SamplingOptions,
    keep: bool,
    work: Work,
) -> Forecast | None:
    if len(text) > MAX_CHARACTERS:  # it will be refused, as the context meter says
        return None
    if text.strip() and is_too_long(text, backend, model, sampling):
        documents, text = [*documents, read_pasted(LONG_MESSAGE, text)], instruction_in(text)
    if not documents:
        return None
    # A search could load an embedding model, which is too much for a question that is still being typed.
    task = Task(documents, text, sampling, read_everything=True, keep=keep)
    plan = analyses.plan(backend, task, work)
    if plan.method == "whole":
        return Forecast(f"It fits: the model will read all {plan.tokens:,} tokens at once.", whole=True)
    parts = f"{len(plan.passages):,} part{'s' * (len(plan.passages) != 1)}"
    time = f"in {in_words(plan.seconds)}" if plan.seconds else "from the notes that were kept"
    how = f"it will be read in {parts}, {time}."
    if intent_of(task.request) == "question":
        how = f"the passages that best match your question will be read. All of it takes {parts}, {time}."
    too_long = f"The context of {plan.n_ctx:,} cannot take {plan.tokens:,} tokens at once, so"
    return Forecast(f"{too_long} {how}", whole=False, longer=plan.longer_context)
