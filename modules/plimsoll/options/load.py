"""Options that take effect when a model is loaded. None means automatic."""

from typing import Annotated, Literal

from pydantic import Field

from plimsoll.options.declare import About, Options

_LLAMA_CPP_NAMES = ("llamacpp", "llama-cpp", "llama_cpp", "llama cpp", "llamacpp_hf", "llamacpp-hf")
_TRANSFORMERS_NAMES = ("huggingface", "hf", "hugging_face", "hugging face")


class LoadOptions(Options):
    loader: Annotated[
        Literal["llama.cpp", "transformers", "mlx"] | None,
        About(
            "Loader",
            "The library that runs the model. Automatic goes by the model's files and this computer.",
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
            "Automatic is 4,096, or the trained length if that is less.",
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
        Literal["f16", "q8_0", "q4_0"],
        About(
            "Cache type",
            "Precision of the context's cache. q8_0 takes about half the memory of f16; "
            "q4_0 about a quarter, at some cost in quality.",
            spellings={"fp16": "f16", "float16": "f16", "q8": "q8_0", "q4": "q4_0"},
        ),
    ] = "f16"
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
        bool,
        About("Map the file (mmap)", "Read weights from the file as they are needed, which loads faster."),
    ] = True
    mlock: Annotated[
        bool,
        About(
            "Lock in memory (mlock)", "Keep the weights from being swapped out. Only helps if the model fits."
        ),
    ] = False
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
