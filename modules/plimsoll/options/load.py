"""Options that take effect when a model is loaded. None means automatic."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from plimsoll.core.units import MIB, parse_bytes
from plimsoll.options.declare import About, Options

_LLAMA_CPP_NAMES = (
    *("llamacpp", "llama-cpp", "llama_cpp", "llama cpp"),
    *("llamacpp_hf", "llamacpp-hf", "llama.cpp_hf", "llama.cpp-hf", "llama-cpp-hf"),
)
_TRANSFORMERS_NAMES = ("huggingface", "hf", "hugging_face", "hugging face")
_LARGEST_SCALE = 100
_OWN_SCALE = re.compile(r"(.+)@(-?(?:\d{1,2}(?:\.\d*)?|\.\d+))")


class LoadOptions(Options):
    loader: Annotated[
        # Any name is taken, since extensions come and go. The engine says if there is no such loader.
        Literal["llama.cpp", "transformers", "mlx"] | str | None,
        About(
            "Loader",
            "The library that runs the model. Automatic goes by the model's files and this computer. "
            "remote uses another computer's server, with --remote-url. Extensions may add to the choice.",
            spellings=dict.fromkeys(_LLAMA_CPP_NAMES, "llama.cpp")
            | dict.fromkeys(_TRANSFORMERS_NAMES, "transformers"),
        ),
    ] = None
    n_ctx: Annotated[
        int | None,
        Field(ge=16, le=2**24),
        About(
            "Context length",
            "Tokens of prompt and reply that the model can hold. Memory use grows with it. "
            "Automatic takes what fits, usually 4,096 to 16,384, and grows for a long prompt.",
            aliases=("ctx_size", "max_seq_len"),
            spellings={0: None},
            slider=(256, 131072, 256),
        ),
    ] = None
    n_batch: Annotated[
        int,
        Field(ge=1, le=65536),
        About(
            "Batch size",
            "The most prompt tokens read in one step. Larger is faster on a GPU and takes more memory.",
            aliases=("batch_size",),
            slider=(32, 4096, 32),
        ),
    ] = 512
    n_gpu_layers: Annotated[
        int | None,
        Field(ge=0, le=2**20),
        About(
            "GPU layers",
            "How many layers run on the GPU. Automatic (or -1) puts there as many as fit; 0 uses none.",
            aliases=("gpu_layers",),
            spellings={-1: None},
            slider=(0, 256, 1),
        ),
    ] = None
    cache_type: Annotated[
        Literal["f16", "q8_0", "q4_0"] | None,
        About(
            "Cache type",
            "Precision of the context's cache. q8_0 takes about half the memory of f16; "
            "q4_0 about a quarter, at some cost in quality. Automatic takes q8_0 only if f16 does not fit.",
            spellings={"fp16": "f16", "float16": "f16", "q8": "q8_0", "q4": "q4_0"},
        ),
    ] = None
    threads: Annotated[
        int | None,
        Field(ge=1, le=1024),
        About(
            "Threads",
            "CPU threads. Automatic uses the physical cores available (on a Mac, the performance cores).",
            spellings={0: None},
            slider=(1, 64, 1),
        ),
    ] = None
    mmap: Annotated[
        bool | None,
        About(
            "Map the file (mmap)",
            "Use the weights from the file in place, which loads faster. "
            "Automatic turns it off where the CPU needs a rearranged copy, which would double them.",
        ),
    ] = None
    mlock: Annotated[
        bool,
        About(
            "Lock in memory (mlock)",
            "Keep the weights from being paged out while the model is idle. It frees no memory, "
            "and makes a model that does not fit slower still.",
        ),
    ] = False
    n_cpu_moe: Annotated[
        int | None,
        Field(ge=0, le=2**20),
        About(
            "Experts in RAM",
            "For a mixture of experts: how many layers keep their experts off the GPU. "
            "Automatic moves experts before it moves whole layers.",
            slider=(0, 128, 1),
            advanced=True,
        ),
    ] = None
    cpu_moe: Annotated[
        bool,
        About(
            "All experts in RAM", "For a mixture of experts: keep every expert off the GPU.", advanced=True
        ),
    ] = False
    rope_scaling: Annotated[
        Literal["none", "linear", "yarn"],
        About(
            "RoPE scaling",
            "Stretches positions so that a context longer than the trained one makes sense. "
            "YaRN usually does better; both cost some quality.",
            spellings={"off": "none"},
        ),
    ] = "none"
    lora: Annotated[
        tuple[str, ...],
        About(
            "Adapters",
            "LoRA adapters to apply: names in the data folder's loras/, paths or hub ids. "
            "NAME@0.5 gives one a scale of its own.",
            names=True,
        ),
    ] = ()
    lora_scale: Annotated[
        float,
        Field(ge=-_LARGEST_SCALE, le=_LARGEST_SCALE),
        About(
            "Adapter scale",
            "How strongly the adapters act: 1 is as they were trained, and 0 is the model alone.",
            slider=(0, 2, 0.05),
        ),
    ] = 1.0
    dtype: Annotated[
        Literal["float32", "bfloat16", "float16"] | None,
        About(
            "Precision",
            "Number format of the weights. Automatic takes the fastest sound one for this computer.",
            aliases=("precision", "compute_dtype", "torch_dtype"),
            switches={"bf16": "bfloat16", "fp16": "float16"},
            spellings={
                **dict.fromkeys(("fp32", "f32", "float", "full", "32"), "float32"),
                **dict.fromkeys(("fp16", "f16", "half", "16"), "float16"),
                "bf16": "bfloat16",
            },
        ),
    ] = None
    load_in_4bit: Annotated[
        bool,
        About("4-bit", "Quantise the weights while loading, to about a quarter of their 16-bit size."),
    ] = False
    load_in_8bit: Annotated[
        bool,
        About("8-bit", "Quantise the weights while loading, to about half of their 16-bit size."),
    ] = False
    attn_implementation: Annotated[
        Literal["sdpa", "eager", "flash_attention_2"] | None,
        About(
            "Attention",
            "How attention is computed. One that cannot run here falls back to SDPA.",
            switches={"use_flash_attention_2": "flash_attention_2", "use_eager_attention": "eager"},
            spellings=dict.fromkeys(
                ("flash", "flash_attention", "flash-attention-2", "fa2"), "flash_attention_2"
            ),
            advanced=True,
        ),
    ] = None
    flash_attention: Annotated[
        bool | None,
        About(
            "Flash attention",
            "Computes attention in less memory. It is faster on a GPU, and a quantised cache needs it.",
            aliases=("flash_attn",),
            advanced=True,
        ),
    ] = None
    drafting: Annotated[
        bool,
        About(
            "Drafting",
            "Guesses the next tokens from the text so far, and checks several in one step "
            "where that is faster. The model still chooses every token.",
            advanced=True,
        ),
    ] = True
    model_draft: Annotated[
        str | None,
        About(
            "Draft model",
            "The name or path of a much smaller model of the same family, whose guesses are checked too. "
            "Automatic uses none.",
            spellings={"": None, "none": None},
            advanced=True,
        ),
    ] = None
    mmproj: Annotated[
        str | None,
        About(
            "Vision projector",
            "The file that lets a GGUF model see pictures: a path, or a name in the data folder's mmproj/. "
            "Automatic finds the one beside the model; none loads without it, to save memory.",
            spellings={"": None, "none": "none"},
            advanced=True,
        ),
    ] = None
    n_seq: Annotated[
        int,
        Field(ge=1, le=256),
        About(
            "Sequences",
            "How many replies run at once, and how many chats stay cached. They share the context.",
            aliases=("parallel",),
            slider=(1, 32, 1),
            advanced=True,
        ),
    ] = 8
    memory_budget: Annotated[
        str | None,
        About(
            "Memory budget",
            "What the model may take, such as 10.6GiB. Automatic goes by the memory that is to be had.",
            advanced=True,
        ),
    ] = None
    force: Annotated[
        bool,
        About(
            "Load anyway",
            "Load it even if it does not fit, or an adapter names another model. "
            "This is remembered for the model.",
        ),
    ] = False

    @property
    def budget_bytes(self) -> int | None:
        return None if self.memory_budget is None else parse_bytes(self.memory_budget)

    @property
    def scaled_adapters(self) -> list[tuple[str, float]]:
        return [(name, scale * self.lora_scale) for name, scale in map(_with_scale, self.lora)]

    @field_validator("loader", mode="before")
    @classmethod
    def _check_loader(cls, value: object) -> str | None:
        if value is None:
            return None
        if not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise ValueError("it must be a loader's name, such as llama.cpp")
        return value.strip().lower()

    @field_validator("lora", mode="before")
    @classmethod
    def _check_adapters(cls, value: object) -> tuple[str, ...]:
        entries: Sequence[Any] = (
            value if isinstance(value, list | tuple) else [] if value is None else [value]
        )
        if not all(isinstance(entry, str) and entry.isprintable() for entry in entries):
            raise ValueError("it must be adapters' names, paths or hub ids")
        kept = tuple(entry.strip() for entry in entries if entry.strip().lower() not in ("", "none"))
        if len({_with_scale(entry)[0] for entry in kept}) < len(kept):
            raise ValueError("it names an adapter twice. For a stronger effect, raise its scale")
        return kept

    @field_validator("memory_budget", mode="before")
    @classmethod
    def _check_budget(cls, value: object) -> str | None:
        if value is not None and parse_bytes(str(value)) < MIB:
            raise ValueError("it must be a size such as 10.6GiB")
        return None if value is None else str(value)


def _with_scale(entry: str) -> tuple[str, float]:
    match = _OWN_SCALE.fullmatch(entry)
    return (match[1], float(match[2])) if match else (entry, 1.0)


# Those that are not any one loader's.
COMMON_OPTIONS = ("loader", "memory_budget", "force")
