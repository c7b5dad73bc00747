"""Runs an extension that was written for textgen, on our public API."""

from pathlib import Path

from plimsoll.extension import Handle
from plimsoll.textgen.adapter.hooks import Adapter
from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.importing import Importer
from plimsoll.textgen.adapter.modules import textgen_modules
from plimsoll.textgen.adapter.old_gradio import OldGradio
from plimsoll.textgen.adapter.stand_ins import StandIns
from plimsoll.textgen.adapter.view import ScriptView


def adapt(folder: Path, handle: Handle) -> object:
    """Imports the folder's script.py, and returns an object with those of our hooks that it needs."""
    host, gradio = Host(folder, handle), OldGradio()
    stand_ins = StandIns(host, gradio)
    importer = Importer(folder, textgen_modules(host, gradio, stand_ins), gradio)
    script = importer.load()
    return Adapter(host, script, ScriptView(host, script, gradio, stand_ins), importer.unload).wanted_hooks()
