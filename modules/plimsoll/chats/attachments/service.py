"""What the page can do with documents in a chat."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from plimsoll.chats.attachments.forecast import Forecast, forecast
from plimsoll.chats.attachments.planner import everything_key
from plimsoll.chats.attachments.record import Record
from plimsoll.chats.attachments.stored import Attachment, as_plain, documents_among, pack, unpack
from plimsoll.chats.attachments.tray import Tray
from plimsoll.chats.attachments.wording import instruction_in
from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.chats.service import Chats
from plimsoll.chats.store import TEMPORARY_PREFIX
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.export import as_markdown
from plimsoll.documents.reading import OtherReaders
from plimsoll.documents.service import Analyses
from plimsoll.engine.backend import Backend
from plimsoll.options.parameters import Sampling


class Attachments:
    """Any thread may call. A ticket names a document on the tray."""

    def __init__(
        self,
        chats: Chats,
        analyses: Analyses,
        backend: Callable[[], Backend | None],
        sampling: Callable[[ModelFacts], Sampling],
        readers: OtherReaders | None = None,
    ) -> None:
        self.tray = Tray(readers)
        self._chats = chats
        self._analyses = analyses
        self._backend = backend
        self._sampling = sampling
        chats.on_delete = self._forget

    def send(
        self,
        chat_id: str | None,
        text: str,
        tickets: Sequence[str],
        begin: str = "",
        after: int | None = None,
        pictures: Sequence[NamedPicture] = (),
    ) -> str:
        """As `Chats.send`."""
        packed = dict(pack(each.document, each.pasted) for each in map(self.tray.get, tickets))
        extras = {"attachments": list(map(as_plain, packed))} if packed else None
        files = {attachment.key: file for attachment, file in packed.items()}
        title = "" if text.strip() else ", ".join(attachment.name for attachment in packed)
        chat_id = self._chats.send(chat_id, text, begin, after, extras, files, title, pictures)
        for ticket in tickets:
            self.tray.remove(ticket)
        return chat_id

    def forecast(self, chat_id: str | None, text: str, tickets: Sequence[str], work: Work) -> Forecast | None:
        """None for an ordinary message, and while no model is ready: typing must not load one."""
        if (backend := self._backend()) is None:
            return None
        status = backend.status()
        if status.state != "ready" or not status.model:
            return None
        sampling = self._sampling(status.model.facts).options
        pending = list(map(self.tray.get, tickets))
        documents = [each.document for each in pending]
        if not text.strip():  # a paste may then hold the instruction
            text = next((instruction_in(each.document.text) for each in pending if each.pasted), "")
        keep = not (chat_id or "").startswith(TEMPORARY_PREFIX)
        return forecast(self._analyses, backend, status.model, documents, text, sampling, keep, work)

    def lengthen_context(self, n_ctx: int) -> None:
        """Returns once the model has loaded again. Replies in progress end first, in their own time."""
        if (backend := self._backend()) is None:
            raise NoModel
        if backend.ensure_context(max(n_ctx, 2) - 1, 1, asked=True).n_ctx < n_ctx:
            raise PlimsollError(f"A context of {n_ctx:,} tokens no longer fits in memory.")

    def read_everything(self, chat_id: str, reply_id: int) -> None:
        """Writes another version of a reply that read only some passages."""
        for message in self._chats.messages(chat_id):
            if message.id == reply_id and message.parent_id is not None:
                self._chats.keep_file(chat_id, everything_key(message.parent_id), "")
        self._chats.regenerate(chat_id, reply_id)

    def document(self, chat_id: str, key: str) -> Document:
        return unpack(Attachment(key, "that document", 0), partial(self._chats.read_file, chat_id))

    def record(self, chat_id: str, reading_id: str) -> Record:
        return Record(partial(self._chats.read_file, chat_id), reading_id)

    def export(self, chat_id: str, reading_id: str) -> str:
        """The answer in Markdown, with its references."""
        record = self.record(chat_id, reading_id)
        outline = record.outline()
        documents = [self.document(chat_id, each.key) for each in outline.documents]
        return as_markdown(record.answer(), documents, outline.instruction)

    def _forget(self, files: Mapping[str, str]) -> None:
        for document in documents_among(files):
            self._analyses.forget(document)
