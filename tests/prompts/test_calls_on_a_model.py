"""SmolLM2's template knows no tools, and its smallest model was never taught to call one."""

import pytest

from plimsoll.core.model import ModelFacts
from plimsoll.loaders.encoding import encode_prompt
from plimsoll.prompts.exchange import prepare_exchange
from tests.prompts.exchanges import calls_of, read, tool
from tests.support.in_process import Runner, load_model

pytest.importorskip("llama_cpp")

TOOLS = [tool("get_weather", ["city"], city={"type": "string"}), tool("get_time")]


def test_a_model_without_tools_makes_the_forced_call_and_stops(renderer, smollm_gguf):
    model = load_model("llama.cpp", ModelFacts("smollm", smollm_gguf, "gguf"), n_ctx=1024)
    runner = Runner(model)

    def calls(tool_choice):
        messages = [{"role": "user", "content": "What is the weather in Paris?"}]
        exchange = prepare_exchange(
            renderer, model.tokenizer.info, messages, tools=TOOLS, tool_choice=tool_choice
        )
        prompt = encode_prompt(model.tokenizer, exchange.chat.prompt)
        reply = runner.run(prompt, form=exchange.form, max_new_tokens=100)
        assert reply.done.reason == "end"
        return calls_of(read(exchange, reply.text))

    assert calls("required")[0] == ("get_weather", {"city": "Paris"})
    assert calls({"name": "get_time"}) == [("get_time", {})]
