"""From a Prompt to token ids, the same way for every tokenizer."""

import bisect
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from plimsoll.core.picture import ANY_MARK
from plimsoll.core.prompt import Prompt
from plimsoll.loaders.heavy import Tokenizer

# Texts that few vocabularies merge with what follows them.
_ANCHORS = ("\n", "0", "☺", ".")


def encode_prompt(
    tokenizer: Tokenizer, prompt: Prompt, pictures: Mapping[str, Sequence[int]] | None = None
) -> list[int]:
    """Tokenised whole, except that a marker in a literal span is cut in two, so that it cannot match.

    `pictures` has the tokens that take the place of each mark.
    """
    pictures = pictures or {}
    text = re.sub("[\ud800-\udfff]", "\ufffd", prompt.text)  # lone surrogates have no UTF-8 form
    info = tokenizer.info
    markers = info.control_markers.union(info.visible_markers, info.infill.ends if info.infill else ())
    marks = [found.span() for found in ANY_MARK.finditer(text) if found[0] in pictures] if pictures else []
    cuts = [at for at in _cuts(prompt, markers) if not any(start < at < end for start, end in marks)]
    edges = [0, *sorted(itertools.chain(cuts, *marks)), len(text)]
    fragments = [text[start:end] for start, end in itertools.pairwise(edges)]
    cores = {}
    for at in [at for at, fragment in enumerate(fragments) if fragment in pictures]:
        lead, cores[at], tail = _without_spaces(tokenizer, pictures[fragments[at]])
        fragments[at - 1], fragments[at + 1] = fragments[at - 1] + lead, tail + fragments[at + 1]
    first, *rest = fragments
    tokens = tokenizer.encode(first, prompt.add_special_tokens and not rest)
    if rest:
        for at, fragment in enumerate(rest, 1):
            tokens += cores.get(at) or encode_mid_text(tokenizer, fragment)
        if prompt.add_special_tokens:
            before, after = _added_tokens(tokenizer)
            tokens = before + tokens + after
    # The text may begin with its own BOS.
    return tokens[1:] if tokens[:2] == [tokenizer.bos_id] * 2 else tokens


def _without_spaces(tokenizer: Tokenizer, tokens: Sequence[int]) -> tuple[str, Sequence[int], str]:
    """White space around a picture is tokenised with the text beside it, as it was in training."""
    before, after = (
        piece.decode() if token >= 0 and (piece := tokenizer.piece(token)).isspace() else ""
        for token in (tokens[0], tokens[-1])
    )
    return before, tokens[bool(before) : len(tokens) - bool(after)], after


def _cuts(prompt: Prompt, markers: Iterable[str]) -> list[int]:
    if not prompt.literal:
        return []
    spans = sorted(span for span in prompt.literal if span.end > span.start)
    starts = [span.start for span in spans]
    furthest_end = list(itertools.accumulate((span.end for span in spans), max))
    cuts = set()
    for marker in markers:
        at = prompt.text.find(marker) if len(marker) > 1 else -1
        while at >= 0:
            spans_before_its_end = bisect.bisect_left(starts, at + len(marker))
            if spans_before_its_end and furthest_end[spans_before_its_end - 1] > at:
                cuts.add(at + 1)
            at = prompt.text.find(marker, at + 1)
    return sorted(cuts)


def encode_mid_text(tokenizer: Tokenizer, fragment: str) -> list[int]:
    """Without the space that SentencePiece puts at the start of a text."""
    for anchor in _ANCHORS:
        lead = tokenizer.encode(anchor, False)
        tokens = tokenizer.encode(anchor + fragment, False)
        if lead and tokens[: len(lead)] == lead:
            return tokens[len(lead) :]
    return tokenizer.encode(fragment, False)


def _added_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    bare, wrapped = tokenizer.encode("a", False), tokenizer.encode("a", True)
    start = wrapped.index(bare[0])
    return wrapped[:start], wrapped[start + len(bare) :]


def visible_markers(added_tokens: Iterable[str], chat_template: str | None) -> frozenset[str]:
    """Of the added tokens that are not control tokens, those that shape a chat. Runs of spaces do not."""
    return frozenset(
        token
        for token in added_tokens
        if re.fullmatch(r"<[|｜].+>", token)
        or (
            re.fullmatch(r"<.+>|\[.+\]", token)
            and token.replace("/", "") in (chat_template or "").replace("/", "")
        )
    )
