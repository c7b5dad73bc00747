"""The prompts. A seed gives every peer the same one."""

import random
from collections.abc import Callable

from peers_harness.peer import Chat

_PEOPLE = (
    "a pilot, the harbour master, an old nurse, a young clerk, the baker, a surveyor, the ferryman, "
    "a teacher, an engineer, the widow, a painter, the cook, a beekeeper, the judge, a violinist"
)
_DEEDS = "found, repaired, sold, painted, lost, borrowed, weighed, hid, described, inherited, wrapped, forgot"
_THINGS = (
    "a brass compass, the winter's grain, an unsigned letter, a broken clock, the red sail, a map, "
    "two silver spoons, the last lantern, a crate of oranges, the church key, a wooden flute, an old coat"
)
_PLACES = (
    "near the lighthouse, behind the market, on the night train, in the orchard, under the bridge, "
    "at the customs house, beside the canal, in a mountain village, on a frozen lake, in the library"
)

_DRAFT_TEXT = """\
The ferry leaves the north pier at seven every morning, and it reaches the island about an hour later. \
Most of the passengers are farmers who have sold there vegetables in town, but in summer a few visitors \
come along to see the birds. The captain has worked on this route for thirty years. He knows every rock \
in the channel, and he has never missed a crossing because of fog. When the wind blows from the west, \
the boat must wait behind the sea wall untill the tide turns. Nobody minds the delay very much, since \
the cook serves hot tea and fresh bread to everyone on board."""

_DRAFT_CODE = """\
def summarise(orders):
    total = 0
    largest = None
    by_customer = {}
    for order in orders:
        if order.cancelled:
            continue
        price = order.quantity * order.unit_price
        total += price
        if largest is None or price > largest:
            largest = price
        by_customer.setdefault(order.customer, []).append(price)
    average = total / max(len(orders), 1)
    return {"sum": total, "largest": largest, "average": average, "customers": by_customer}"""


def _chat(request: str, system: str = "You are a helpful assistant.") -> Chat:
    """With a system message, since the servers differ over whether a template's own is used."""
    return [{"role": "system", "content": system}, {"role": "user", "content": request}]


TEXT_EDIT = _chat(
    f"Fix the spelling in this text. Reply with the whole corrected text only.\n\n{_DRAFT_TEXT}"
)
CODE_EDIT = _chat(
    "Rename the variable `total` to `revenue`. Reply with the whole function only.\n\n"
    f"```python\n{_DRAFT_CODE}\n```"
)


def _event(rng: random.Random) -> str:
    return " ".join(rng.choice(words.split(", ")) for words in (_PEOPLE, _DEEDS, _THINGS, _PLACES))


def _sentence(rng: random.Random) -> str:
    return f"{_event(rng).capitalize()}."


def story(seed: int) -> Chat:
    return _chat(f"Write a long story in which {_event(random.Random(seed))}.")


def question(seed: int) -> dict[str, str]:
    return {"role": "user", "content": f"Why is it that {_event(random.Random(seed))}?"}


def _passage(seed: int, tokens: int, count: Callable[[str], int]) -> list[str]:
    rng, sentences, total = random.Random(seed), [], 0
    while total < tokens:
        sentences.append(_sentence(rng))
        total += count(f" {sentences[-1]}")
    return sentences


def document(seed: int, tokens: int, count: Callable[[str], int]) -> Chat:
    """It differs from every other from its first word on, so no cache holds any of it."""
    around = 35  # the tokens of the template and the request
    text = " ".join(_passage(seed, tokens - around, count))
    return _chat(f"{text}\n\nSummarise this.", system=f"{seed}. You are a helpful assistant.")


def long_chat(tokens: int, count: Callable[[str], int]) -> Chat:
    """It ends with a reply."""
    chat = _chat("Tell me the news.")
    sentences = _passage(0, tokens * 4 // 5, count)  # the rest is the template's and the user's
    for first in range(0, len(sentences), 6):
        if first:
            chat.append({"role": "user", "content": "What else has happened?"})
        chat.append({"role": "assistant", "content": " ".join(sentences[first : first + 6])})
    return chat


def many_messages(length: int) -> Chat:
    """With some Markdown for the page to draw. It ends with a request for a story and a reply."""
    rng, chat = random.Random(0), []
    for number in range(length // 2):
        reply = f"{_sentence(rng)} {_sentence(rng)}\n\n- **Note:** {_event(rng)}\n- See `{number}`"
        chat += [question(number), {"role": "assistant", "content": reply}]
    chat[-2] = story(0)[-1]
    return chat
