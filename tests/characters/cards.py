import base64
import io
import json

from PIL import Image, PngImagePlugin

SEFA = {
    "name": "Sefa Quill",
    "description": "{{char}} draws maps of rivers that move.",
    "first_mes": "This was right on Monday, {{user}}.",
    "alternate_greetings": ["Boots on, {{user}}."],
    "creator_notes": "Never in a prompt.",
    "post_history_instructions": "Stay in character.",
    "character_book": {
        "entries": [{"keys": ["Amble"], "content": "The Amble changes its bed every spring."}]
    },
}


def picture(kind="PNG", size=(40, 60), **options):
    Image.new("RGB", size, "teal").save(written := io.BytesIO(), kind, **options)
    return written.getvalue()


def card(data, keyword="chara", size=(40, 60)):
    texts = PngImagePlugin.PngInfo()
    content = json.dumps({"spec": "chara_card_v2", "data": data}).encode()
    texts.add_text(keyword, base64.b64encode(content).decode())
    return picture(size=size, pnginfo=texts)
