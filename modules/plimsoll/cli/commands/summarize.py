"""`summarize`: follow an instruction over documents of any length."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from plimsoll.catalog.paths import path_from
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import add_option_flags, read_sampling_flags
from plimsoll.cli.flags.remote import MODEL_HELP, is_remote, read_local_flags, require_model
from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.installation import Installation
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import RemoteOptions
from plimsoll.options.sampling import SamplingOptions

if TYPE_CHECKING:
    from plimsoll.app import Runtime
    from plimsoll.documents.results import AnalysisEvent, Answer
    from plimsoll.documents.task import Task
    from plimsoll.engine.backend import Backend

HELP = "Summarise or question documents of any length. An interrupted run resumes."
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="Text, Markdown, code, CSV, HTML, PDF or DOCX. With none, or with -, standard input is read.",
    )
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument(
        "--instruction", default="", metavar="TEXT", help="What to do or to find out. Default: summarise."
    )
    parser.add_argument("--encoding", metavar="NAME", help="Of text files, if it is not to be detected.")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="Print the answer, and each part with its notes.")
    form.add_argument("--markdown", action="store_true", help="Print the answer with the passages it cites.")
    parser.add_argument("--no-keep", action="store_true", help="Neither use nor keep finished parts on disk.")
    add_extensions_flag(parser)
    add_option_flags(parser, LoadOptions, RemoteOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime
    from plimsoll.cli.progress import terminal_work
    from plimsoll.documents import export

    require_model(arguments)
    flags, sampling_flags = read_local_flags(arguments), read_sampling_flags(arguments)
    with terminal_work() as work, closing(Runtime(folders, flags, sampling_flags)) as runtime:
        runtime.start_extensions(arguments.extensions)
        documents = [_read(runtime, name, arguments.encoding, work) for name in arguments.files or ["-"]]
        paths = [_shown(name) for name in arguments.files or ["-"]]
        if len({document.name for document in documents}) < len(documents):
            documents = [
                replace(document, name=path) for document, path in zip(documents, paths, strict=True)
            ]
        answer = _answer(runtime, arguments, documents, work)
    for notice in answer.notices:
        _log.warning("%s", notice)
    if arguments.json:
        print(json.dumps(_as_json(answer, documents, paths), indent=2))
    elif arguments.markdown:
        print(export.as_markdown(answer, documents, arguments.instruction), end="")
    else:
        print("\n\n".join(filter(None, [answer.text, export.references(answer)])))
    return 0


def _read(runtime: "Runtime", name: str, encoding: str | None, work: Work) -> Document:
    from plimsoll.documents.reading import MAX_FILE_BYTES, read_document, read_file

    if name != "-":
        document = read_file(path_from(name), encoding, work, runtime.readers)
    elif not sys.stdin or sys.stdin.isatty():
        command = Installation.locate().command("summarize")
        raise PlimsollError(f"Name a file to read, or pipe a text into `{command}`.")
    else:
        document = read_document("standard input", sys.stdin.buffer.read(MAX_FILE_BYTES + 1), encoding, work)
    for notice in document.named_notices:
        _log.warning("%s", notice)
    return document


def _shown(argument: str) -> str:
    """Bytes that are not of the locale's encoding come as lone surrogates."""
    return argument.encode(errors="replace").decode()


def _answer(
    runtime: "Runtime", arguments: argparse.Namespace, documents: Sequence[Document], work: Work
) -> "Answer":
    """A job that has been done before needs no model, so none is loaded."""
    from plimsoll.cli.loading import load_as_flagged
    from plimsoll.documents.kept import model_key
    from plimsoll.documents.task import Task

    backend = load_as_flagged(runtime, arguments, work) if is_remote(arguments) else None
    remote = backend.wait_until_ready() if backend else None
    facts = remote.facts if remote else runtime.catalog.resolve(arguments.model, work)
    sampling = runtime.parameters.for_programs(facts).options
    if not (arguments.preset or {"temperature", "do_sample"} & vars(arguments).keys()):
        sampling = sampling.updated({"temperature": 0})  # sampling makes a small model miscopy facts
    task = Task(
        documents, _shown(arguments.instruction), sampling, read_everything=True, keep=not arguments.no_keep
    )
    setup = [model_key(facts), (remote.options if remote else runtime.models.options_for(facts)).given()]
    if answer := runtime.analyses.recall(task, setup):
        _log.info("This job was done before, and its result was kept.")
        return answer
    answer = _analyse(runtime, backend or load_as_flagged(runtime, arguments, work), task, work)
    runtime.analyses.remember(task, setup, answer)
    return answer


def _analyse(runtime: "Runtime", backend: "Backend", task: "Task", work: Work) -> "Answer":
    plan = runtime.analyses.plan(backend, task, work)
    if plan.longer_context and backend.wait_until_ready().context_is_automatic:
        work.report("Loading the model with a longer context, to read the text in one pass")
        with suppress(ContextOverflow):  # the memory has been taken meanwhile
            backend.ensure_context(plan.longer_context - 1, 1)
        plan = runtime.analyses.plan(backend, task, work)
    _log.info("%s", plan.description)
    if plan.longer_context:
        _log.info(
            "One pass is the better analysis, and would fit in memory: --n-ctx %d.", plan.longer_context
        )
    try:
        return runtime.analyses.run(backend, plan, work, lambda event: _show(event, work))
    except (PlimsollError, KeyboardInterrupt):
        if task.keep and plan.method == "parts":
            _log.info("Finished parts are kept: run the same command again to resume.")
        raise


def _show(event: "AnalysisEvent", work: Work) -> None:
    from plimsoll.documents.results import Noted, Working
    from plimsoll.documents.terms import one_line
    from plimsoll.documents.timing import in_words

    if isinstance(event, Working):
        left = f", {in_words(event.seconds_left)} left" if event.seconds_left else ""
        work.report(event.label + left, event.fraction)
    elif isinstance(event, Noted) and not event.kept:
        notes = "".join(filter(str.isprintable, one_line(event.notes.text)))
        _log.info("Part %d: %s", event.notes.part + 1, notes or "nothing to note")


def _as_json(answer: "Answer", documents: Sequence[Document], paths: Sequence[str]) -> dict[str, object]:
    from plimsoll.documents.export import all_notices
    from plimsoll.documents.results import Notes
    from plimsoll.documents.task import Passage

    def place(passage: Passage) -> dict[str, object]:
        name = paths[passage.document]
        return {"file": name, "start": passage.start, "end": passage.end, "pages": passage.pages}

    # What the model wrote about a text that it read whole is the answer.
    notes = answer.notes or [Notes(index, answer.text) for index in range(len(answer.read))]
    parts = [
        place(part)
        | {
            "source": documents[part.document].text[part.start : part.end],
            "notes": its.text,
            "unverified": its.unverified,
        }
        for part, its in zip(answer.read, notes, strict=True)
    ]
    citations = [{"number": citation.number} | place(citation.passage) for citation in answer.citations]
    notices = all_notices(answer, documents)
    return {"text": answer.text, "parts": parts, "citations": citations, "notices": notices}
