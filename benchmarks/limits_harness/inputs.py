"""Inputs of a given size. No two are the same, so that nothing is answered from a cache."""

import base64
import functools
import io
import json
import random
import textwrap
import uuid
import zipfile
from typing import Any

from PIL import Image

Json = dict[str, Any]
PAGE = 3000  # characters
_WORDS = (
    "the a of and to in was with harbour pilot cargo tide morning letter captain island found carried "
    "weighed old quiet northern before after never again lantern market winter café engine rope"
)


def unique() -> str:
    return f"n{uuid.uuid4().hex[:10]}"


@functools.cache
def _sentences() -> list[str]:
    rng, words = random.Random(0), _WORDS.split()
    return [" ".join(rng.choices(words, k=rng.randint(6, 20))).capitalize() + "." for _ in range(5000)]


def prose(characters: int) -> str:
    paragraphs = (" ".join(random.choices(_sentences(), k=6)) for _ in range(characters // 200 + 1))
    return "\n\n".join(paragraphs)[:characters]


def pdf(pages: int) -> bytes:
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(pages))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {pages} /MediaBox [0 0 600 800] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for _ in range(pages):
        lines = "".join(f"({line}) ' " for line in textwrap.wrap(prose(PAGE), 90))
        drawing, fonts = f"BT /F 9 Tf 12 TL 20 780 Td {lines}ET", "<< /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /Resources {fonts} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    file, table = io.StringIO(), ["0000000000 65535 f \n"]
    file.write("%PDF-1.4\n")
    for number, content in enumerate(objects, 1):
        table.append(f"{file.tell():010} 00000 n \n")
        file.write(f"{number} 0 obj\n{content}\nendobj\n")
    trailer = f"trailer\n<< /Size {len(table)} /Root 1 0 R >>\nstartxref\n{file.tell()}\n%%EOF\n"
    return f"{file.getvalue()}xref\n0 {len(table)}\n{''.join(table)}{trailer}".encode("cp1252")


def docx(pages: int) -> bytes:
    runs = ("".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in each.split(".")) for each in _paragraphs(pages))
    body = "".join(f"<w:p>{each}</w:p>" for each in runs)
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("word/document.xml", f"<w:document {space}><w:body>{body}</w:body></w:document>")
    return data.getvalue()


def _paragraphs(pages: int) -> list[str]:
    return prose(pages * PAGE).split("\n\n")


def photograph(megapixels: int) -> bytes:
    unit = round((megapixels * 10**6 / 12) ** 0.5)
    grain = Image.effect_noise((unit // 2, unit // 2), 30).resize(
        (4 * unit, 3 * unit), Image.Resampling.BILINEAR
    )
    grain.convert("RGB").save(data := io.BytesIO(), "JPEG", quality=85)
    return data.getvalue()


def claiming(width: int, height: int) -> bytes:
    """A photograph of the usual weight whose header gives this size."""
    data = photograph(12)
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + height.to_bytes(2) + width.to_bytes(2) + data[at + 4 :]


def agent_history(messages: int) -> Json:
    turns: list[Json] = []
    for _ in range(messages // 2):
        turns += _step({"path": f"{unique()}.txt"}, [{"type": "text", "text": prose(1000)}])
    return {"messages": [{"role": "user", "content": "Tidy the files."}, *turns], **tools(1)}


def _step(arguments: Json, result: list[Json]) -> list[Json]:
    call = {"type": "tool_use", "id": unique(), "name": "act", "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": prose(100)}, call]},
        {"role": "user", "content": [answer]},
    ]


def tools(count: int) -> Json:
    """Each has about 4,000 characters."""
    listed = [{"name": unique(), "description": prose(500), "input_schema": wide(20)} for _ in range(count)]
    return {"tools": listed}


def wide(fields: int) -> Json:
    kinds: list[Json] = [
        {"type": "string"},
        {"type": "integer", "minimum": 0},
        {"enum": ["low", "middle", "high"]},
        {"type": "array", "items": {"type": "string"}},
    ]
    properties = {unique(): kinds[each % 4] | {"description": prose(100)} for each in range(fields)}
    return {"type": "object", "properties": properties, "required": list(properties)[::2]}


def deep(objects: int) -> Json:
    """An object takes two levels of JSON."""
    schema: Json = {"type": "string"}
    for _ in range(objects):
        schema = {"type": "object", "properties": {"inner": schema, unique(): {"type": "integer"}}}
    return schema


def card(entries: int) -> str:
    """Each entry names two others, and the greeting ten."""
    names = [unique() for _ in range(entries)]
    lore = [
        {"keys": [name, unique(), unique()], "content": f"{prose(500)} {' '.join(random.sample(names, 2))}"}
        for name in names
    ]
    book = {"entries": lore, "recursive_scanning": True}
    fields = {"name": unique(), "description": prose(1000), "character_book": book}
    greeting = {"first_mes": " ".join(names[:10])}
    return base64.b64encode(json.dumps({"data": fields | greeting}).encode()).decode()


def chats(count: int) -> bytes:
    def chat() -> Json:
        said = [{"role": role, "content": prose(500)} for role in ("user", "assistant") * 10]
        return {"title": unique(), "messages": said}

    return json.dumps([chat() for _ in range(count)]).encode()


def batch(rows: int) -> str:
    lines = (f"{unique()} {random.choice(_sentences())}\n" for _ in range(rows))
    return base64.b64encode("".join(lines).encode()).decode()
