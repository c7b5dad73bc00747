"""What each of textgen's flags, since 2023, is here. All are written with dashes."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

Values = Literal[0, 1, "?", "+"]  # as argparse's nargs


class Unused(NamedTuple):
    values: Values
    why: str = ""  # for one whose user would miss its effect


def _each(flags: str, values: Values, why: str = "") -> dict[str, Unused]:
    return {f"--{name}": Unused(values, why) for name in flags.split()}


# Ours under the same name. They are listed so that their prefixes work, as they do in textgen.
SHARED = frozenset(
    _each(
        """model model-dir user-data-dir loader extensions settings character verbose idle-timeout ctx-size
        n-ctx max-seq-len gpu-layers n-gpu-layers cache-type batch-size n-batch threads no-mmap mlock cpu-moe
        flash-attn no-flash-attn model-draft parallel bf16 load-in-8bit load-in-4bit attn-implementation
        use-flash-attention-2 use-eager-attention compute-dtype listen listen-host listen-port auto-launch
        subpath gradio-auth gradio-auth-path ssl-keyfile ssl-certfile api nowebui api-port api-key admin-key
        chat-template-file temperature dynamic-temperature dynatemp-low dynatemp-high dynatemp-exponent
        smoothing-factor smoothing-curve top-k top-p min-p typical-p top-n-sigma tfs top-a epsilon-cutoff
        eta-cutoff xtc-probability xtc-threshold adaptive-target adaptive-decay repetition-penalty
        presence-penalty frequency-penalty repetition-penalty-range dry-multiplier dry-base dry-allowed-length
        dry-sequence-breakers encoder-repetition-penalty no-repeat-ngram-size mirostat-mode mirostat-tau
        mirostat-eta penalty-alpha guidance-scale do-sample temperature-last sampler-priority mmproj lora
        lora-dir""",
        0,
    )
)

# Switches that stand for a value of one of our options.
RESPELT: Mapping[str, tuple[str, str]] = MappingProxyType(
    {
        "--cache-8bit": ("cache_type", "q8_0"),
        "--cache-4bit": ("cache_type", "q4_0"),
        "--cpu": ("n_gpu_layers", "0"),
    }
)

# To go on without these would leave the user with a wrong idea of who can see or run what.
REFUSED: Mapping[str, str] = MappingProxyType(
    {
        "--share": "it would send your chats through a public tunnel that someone else runs. Use --listen "
        "with --gradio-auth USER:PASSWORD on your own network or VPN, or forward the port: "
        "ssh -L 7860:127.0.0.1:7860 THIS-COMPUTER.",
        "--multi-user": "Plimsoll has one list of chats, which everyone who opens the page would see. "
        "Leave the flag out, and give each person a Plimsoll with a --user-data-dir of their own.",
        "--force-safetensors": "Plimsoll would still open a model's pickled weights, though only with "
        "PyTorch's weights_only. Leave the flag out if that will do.",
    }
)

_ONE_GPU = "the memory plan places the layers"
_THINKING = "each API request and each chat sets its own reasoning"
UNUSED: Mapping[str, Unused] = MappingProxyType(
    _each(
        """auto-devices autogptq autosplit cai-chat cfg-cache chat chat-buttons compress-weight cpp-runner
        deepspeed desc-act disable-exllama disable-exllamav2 disk enable-tp flexgen fused-mlp gptq-for-llama
        ik image-compile image-cpu-offload logits-all low-vram monkey-patch mul-mat-q no-cache no-fused-mlp
        no-quant-attn no-stream no-warmup-autotune no-inject-fused-attention no-inject-fused-mlp no-mul-mat-q
        no-sdpa no-use-cuda-fp16 no-xformers notebook old-colors picture portable quant-attn rwkv-cuda-on
        sdp-attention tensorcores torch-compile triton use-double-quant use-fast no-use-fast warmup-autotune
        xformers numa streaming-llm""",
        0,
    )
    | _each(
        """api-blocking-port api-streaming-port attention-sink-size cache-capacity checkpoint cpu-memory
        ctx-size-draft device-draft disk-cache-dir file-path fit-target gptq-bits gptq-model-type
        gptq-pre-layer gpu-layers-draft gpu-split groupsize hqq-backend image-attn-backend image-dtype
        image-model image-model-dir image-quant llama-bits llama-cpp-seed local-rank model-type
        multimodal-pipeline n-gqa num-experts-per-token nvme-offload-dir public-api-id quant-type rms-norm-eps
        rwkv-strategy spec-ngram-min-hits spec-ngram-size-m spec-ngram-size-n spec-type tokenizer-dir
        tp-backend wbits ubatch-size threads-batch draft-max""",
        1,
    )
    | _each("gpu-memory percent pre-layer", "+")
    | _each("pin-weight", "?")
    | _each("model-menu", 0, "choose on the Model tab, or give --model")
    | _each("trust-remote-code", 0, "a model's own code is never run")
    | _each("public-api", 0, "no tunnel is opened")
    | _each("api-disable-ipv4 api-enable-ipv6", 0, "the API listens where --listen and --listen-host say")
    | _each("extra-flags", 1, "there is no llama-server to pass them to")
    | _each("no-kv-offload no-offload-kqv row-split", 0, _ONE_GPU)
    | _each("tensor-split split-mode", 1, _ONE_GPU)
    | _each("rope-freq-base alpha-value compress-pos-emb", 1, "use --rope-scaling with --n-ctx")
    | _each("reasoning-effort", 1, _THINKING)
    | _each("enable-thinking no-enable-thinking preserve-thinking no-preserve-thinking", 0, _THINKING)
)
