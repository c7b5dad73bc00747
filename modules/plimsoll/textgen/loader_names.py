"""textgen's names for its loaders."""

import re

_LLAMA_CPP = re.compile("llamacpp(hf)?")
_TRANSFORMERS = re.compile("transformers|huggingface|hf")
_OTHER_ENGINES = re.compile(
    "exllama(v?[23])?(hf)?|tensorrt(llm)?|trtllm|autogptq|gptqforllama|(auto)?awq|quip(sharp)?|hqq"
    "|ctransformers|rwkv|flexgen"
)


def our_loader(name: str) -> str | None:
    """None for an engine that Plimsoll lacks. A name that is not textgen's stays as it is."""
    bare = re.sub("[^a-z0-9]", "", name.lower())
    if _LLAMA_CPP.fullmatch(bare):
        return "llama.cpp"
    if _TRANSFORMERS.fullmatch(bare):
        return "transformers"
    return None if _OTHER_ENGINES.fullmatch(bare) else name
