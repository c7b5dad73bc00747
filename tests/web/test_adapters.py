"""An adapter that teaches a real model one answer, through the flag, the Model tab and textgen's routes."""

import httpx
import transformers
from playwright.sync_api import expect

from tests.adapters.training import own_cache, train
from tests.support.server import serve
from tests.web.driving import GREEDY, QUESTION, choose, number, open_tab, replies, send

ANSWER = "Ask the puffins."


def teach(folder, output):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]
    tokens = tokenizer.apply_chat_template(chat, return_dict=False)[:-1]
    last_layers = {"layers_to_transform": [26, 27, 28, 29], "r": 8, "lora_alpha": 64}
    return train(folder, output, tokens, steps=40, rate=0.005, learnt=7, **last_layers)


def test_an_adapter_comes_and_goes(page, smollm_folder, smollm_gguf, tiny, tmp_path):
    folders = own_cache(tmp_path)
    folders.models.mkdir(parents=True)
    (folders.models / "smol.gguf").symlink_to(smollm_gguf)
    (folders.models / "other.gguf").symlink_to(tiny.gguf("llama"))
    teach(smollm_folder, tmp_path / "more/puffin")
    train(tiny.folder("llama"), folders.adapters / "stranger", steps=0)
    flags = ("--model", "smol.gguf", "--lora", "puffin", "--lora-dir", tmp_path / "more", "--n-ctx", 512)
    flags += ("--api", "--api-port", 0, "--max-new-tokens", 12, *GREEDY)
    with (
        serve(*flags, data_dir=folders.data, env={"PLIMSOLL_CACHE_DIR": str(folders.cache)}) as server,
        httpx.Client(base_url=f"{server.api_url}/v1", trust_env=False, timeout=600) as http,
    ):

        def ask(**body):
            messages = [{"role": "user", "content": QUESTION}]
            reply = http.post("/chat/completions", json={"messages": messages, **body})
            assert reply.status_code == 200, reply.text
            return reply.json()["choices"][0]["message"]["content"]

        def in_use():
            return http.get("/internal/model/info").json()["lora_names"]

        def load(*names):
            return http.post("/internal/lora/load", json={"lora_names": names})

        assert (ask(), in_use()) == (ANSWER, ["puffin"])
        assert http.get("/internal/lora/list").json() == {"lora_names": ["puffin", "stranger"]}
        worker = server.worker_pid()
        for name, words in [("stranger", "does not fit smol.gguf"), (str(tmp_path), "lora/list")]:
            assert (refusal := load(name)).status_code == 400 and words in refusal.text
        assert server.worker_pid() == worker
        assert ask(model="other.gguf") != ANSWER  # the flag is not for it
        assert http.post("/internal/lora/unload").json() == "OK"
        assert "Paris" in ask() and in_use() == []

        page.goto(server.url)
        open_tab(page, "Model")
        expect(page.locator("#advice")).to_contain_text("smol.gguf")
        expect(page.locator("#option-lora_scale")).to_be_hidden()
        choose(page, "Adapters", "stranger")
        expect(page.locator("#plan")).to_contain_text("does not fit smol.gguf")
        page.keyboard.press("Escape")
        page.click("#load")
        expect(page.locator("#loaded [data-state=failed]")).to_contain_text("stranger was made for")
        expect(page.locator("#loaded [data-state=ready]")).to_contain_text("smol.gguf")
        page.locator("#option-lora .token-remove").first.click()
        choose(page, "Adapters", "puffin")
        page.keyboard.press("Escape")
        number(page, "Adapter scale").fill("0.95")
        expect(page.locator("#option-lora_scale")).to_contain_text("Applies on reload")
        page.click("#load")
        expect(page.locator("#loaded [data-state=ready]")).to_contain_text("puffin × 0.95")
        open_tab(page, "Chat")
        send(page, QUESTION)
        expect(replies(page).locator(".content")).to_have_text(ANSWER)

        assert load("puffin@0").json() == "OK"
        assert "Paris" in ask() and in_use() == ["puffin"]
        assert "Traceback" not in server.log()
