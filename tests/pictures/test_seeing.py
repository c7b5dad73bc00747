"""Each family that sees, through the renderer and the scheduler, against one plain pass of transformers."""

from contextlib import closing

import pytest

from plimsoll.core.events import Progress
from plimsoll.loaders.encoding import encode_prompt
from plimsoll.loaders.sight import image_seen, is_cell, size_seen, tokens_of
from plimsoll.loaders.transformers.families import SEEING
from plimsoll.prompts.renderer import Renderer
from plimsoll.worker.drafting.guesser import Guesser
from tests.support.in_process import Runner, load_model
from tests.support.pictures import noise
from tests.support.tiny_seeing import SEEING_FAMILIES

FIRST, SECOND = noise(1), noise(2)
SHORT = {"max_new_tokens": 6, "ban_eos_token": True}


@pytest.fixture(scope="module")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


class Viewer(Runner):
    def __init__(self, model, renderer):
        super().__init__(model)
        self._renderer = renderer

    def tokens(self, content, pictures):
        tokenizer, eye = self.model.tokenizer, self.model.eye
        chat = self._renderer.render(
            tokenizer.info, [{"role": "user", "content": content, "pictures": pictures}]
        )
        assert not chat.notes and set(chat.prompt.pictures) == set(pictures)
        laid_out = {each.mark: tokens_of(each, eye.lay_out(size_seen(each))) for each in pictures}
        return encode_prompt(tokenizer, chat.prompt, laid_out)

    def show(self, content, *pictures, **sampling):
        return self.add(self.tokens(content, pictures), pictures=pictures, **SHORT | sampling)

    def ask(self, content, *pictures, **sampling):
        reply = self.show(content, *pictures, **sampling)
        self.finish()
        return reply


def plain_pass(folder, first_words, second_words):
    """The prompt's length and the greedy tokens for: words, the first picture, words, the second."""
    import torch
    import transformers

    from plimsoll.loaders.transformers.eye import open_processor

    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    processor = open_processor(folder, model.config)
    content = [{"type": "text", "text": first_words}, {"type": "image"}]
    content += [{"type": "text", "text": second_words}, {"type": "image"}, {"type": "text", "text": "Well?"}]
    text = processor.tokenizer.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )
    inputs = processor(text=text, images=[[image_seen(FIRST), image_seen(SECOND)]], return_tensors="pt")
    with torch.inference_mode():
        output = model.generate(**inputs, max_new_tokens=6, min_new_tokens=6, do_sample=False)
    length = inputs["input_ids"].shape[1]
    return length, output[0, length:].tolist()


TWO = f"Here is one{FIRST.mark}and another{SECOND.mark}Well?"


def test_every_family_that_is_shown_pictures_is_tested():
    assert SEEING.keys() == SEEING_FAMILIES.keys()


@pytest.mark.parametrize("family", SEEING_FAMILIES)
def test_it_writes_what_transformers_writes_and_again_from_the_cache(
    family, tiny, smolvlm_folder, catalog, renderer
):
    folder = tiny.seeing(family, smolvlm_folder)
    viewer = Viewer(load_model("transformers", catalog.find(str(folder)), dtype="float32"), renderer)
    length, expected = plain_pass(folder, "Here is one", "and another")
    fresh = viewer.ask(TWO, FIRST, SECOND)
    assert (fresh.done.usage.prompt_tokens, fresh.tokens) == (length, expected)
    swapped = viewer.ask(f"Here is one{FIRST.mark}and another{FIRST.mark}Well?", FIRST)
    assert swapped.tokens != expected
    assert viewer.ask(TWO, FIRST, SECOND).tokens == expected


@pytest.fixture(scope="module", params=["transformers", "llama.cpp"])
def by_row_and_column(request, tiny, smolvlm_folder, catalog):
    folder = tiny.seeing("qwen2_vl", smolvlm_folder)
    if request.param == "transformers":
        return load_model("transformers", catalog.find(str(folder)), dtype="float32", n_ctx=256)
    return load_model("llama.cpp", catalog.find(str(tiny.gguf_with_projector(folder))), n_ctx=256)


@pytest.fixture
def viewer(by_row_and_column, renderer):
    return Viewer(by_row_and_column, renderer)


def test_both_loaders_number_a_picture_s_cells_as_transformers_does(viewer, tiny, smolvlm_folder):
    length, expected = plain_pass(tiny.seeing("qwen2_vl", smolvlm_folder), "Here is one", "and another")
    reply = viewer.ask(TWO, FIRST, SECOND)
    assert (reply.done.usage.prompt_tokens, reply.tokens) == (length, expected)


def test_the_cache_keeps_a_picture_and_tells_it_from_another_of_its_size(viewer, renderer):
    start = next(at for at, token in enumerate(viewer.tokens("What?", [FIRST])) if is_cell(token))
    viewer.ask("What is it?", FIRST)
    follow_up, other = viewer.ask("Where is it?", FIRST), viewer.ask("Where is it?", SECOND)
    assert follow_up.done.usage.cached_tokens > start + 12
    assert other.done.usage.cached_tokens == start and other.tokens != follow_up.tokens
    assert Viewer(viewer.model, renderer).ask("Where is it?", FIRST).tokens == follow_up.tokens


def test_a_slot_that_is_trimmed_for_room_keeps_no_half_of_a_picture(viewer):
    expected = viewer.ask("What is it?", FIRST).tokens
    cache = viewer.scheduler.cache
    (slot,) = cache.by_last_use()
    start = next(at for at, token in enumerate(slot.tokens) if is_cell(token))
    cache.rewind(slot, start + 5)
    assert len(slot.tokens) == start
    assert viewer.ask("What is it?", FIRST).tokens == expected


def test_replies_with_and_without_pictures_share_the_model_and_take_turns(viewer, renderer):
    asked = [("What?", FIRST), ("Tell me a story.",), (TWO, FIRST, SECOND)]
    alone = [Viewer(viewer.model, renderer).ask(*each).tokens for each in asked]
    viewer = Viewer(viewer.model, renderer)
    replies = [viewer.show(*each) for each in asked]
    viewer.finish()
    assert [reply.tokens for reply in replies] == alone


def test_penalties_and_beams_pass_over_the_cells(viewer):
    penalties = {"repetition_penalty": 1.3, "dry_multiplier": 1, "no_repeat_ngram_size": 2}
    assert len(viewer.ask("What?", FIRST, **penalties).tokens) == 6
    assert len(viewer.ask("What?", FIRST, num_beams=3, **penalties).tokens) == 6


def test_no_cell_is_ever_guessed():
    from plimsoll.worker.drafting.costs import Costs
    from plimsoll.worker.drafting.guesser import Drafting

    words = list(range(100, 120))
    guesser = Guesser(Drafting(Costs(dict.fromkeys((1, 3, 7, 15), 1.0))), 1000)
    assert guesser.guesses([*words, 7, -4, -5, -7, *words], 8) == [7]


def test_stop_comes_between_the_tiles_of_a_picture(tiny_seeing, catalog, renderer):
    viewer = Viewer(load_model("transformers", catalog.find(str(tiny_seeing))), renderer)
    reply = viewer.show("What?", FIRST)
    while not any(is_cell(token) for slot in viewer.scheduler.cache.by_last_use() for token in slot.tokens):
        viewer.step()
    viewer.cancel(reply)
    progress = [event for event in reply.events if isinstance(event, Progress)][-1]
    assert reply.done.reason == "cancelled" and progress.done < progress.total / 2
