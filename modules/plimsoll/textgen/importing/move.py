"""What every step of an import works with."""

from dataclasses import dataclass

from plimsoll.catalog import Catalog
from plimsoll.chats.database import Database
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.settings import SettingsStore
from plimsoll.prompts.template_choices import TemplateChoices
from plimsoll.textgen.importing.ledger import Ledger
from plimsoll.textgen.importing.report import Report
from plimsoll.textgen.importing.source import Source


@dataclass(frozen=True)
class Home:
    """A running App's own parts, or a command's."""

    folders: Folders
    settings: SettingsStore
    catalog: Catalog
    templates: TemplateChoices


@dataclass(frozen=True)
class Move:
    source: Source
    home: Home
    database: Database
    ledger: Ledger
    report: Report
    work: Work
