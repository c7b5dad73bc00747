"""Loading a Hugging Face folder with transformers."""

from collections.abc import Iterator
from typing import Any

import torch
import transformers

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.transformers.precision import automatic_dtype
from plimsoll.loaders.transformers.probe import reachable_devices
from plimsoll.loaders.transformers.sequences import TorchSequences
from plimsoll.loaders.transformers.tokenizer import open_tokenizer
from plimsoll.options.load import LoadOptions


def load_model(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> TorchSequences:
    if facts.encoder_decoder:
        raise PlimsollError(
            f"{facts.name} is an encoder-decoder model, which cannot be run. Choose a chat model."
        )
    torch.set_num_threads(options.threads)
    device = {(): "cpu", ("cuda",): "cuda", ("metal",): "mps"}[reachable_devices()]
    notices = []
    if device == "cpu" and hardware.gpus:
        notices.append(
            f"This build of PyTorch cannot use the {hardware.gpus[0].name}, so the model runs on the CPU."
        )
    options = options.updated(
        {"dtype": options.dtype or automatic_dtype(device, hardware, _has_bfloat16(device))}
    )
    tokenizer = open_tokenizer(facts.path)
    _report_progress_to(work)
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(
            facts.path,
            dtype=options.dtype,
            device_map="auto" if device == "cuda" else device,
            trust_remote_code=False,
        )
    except (ValueError, OSError, KeyError) as error:
        reason = str(error).split("\n")[0]
        raise PlimsollError(
            f"transformers {transformers.__version__} could not load {facts.name} "
            f"({facts.architecture}): {reason}"
        ) from error
    description = torch.cuda.get_device_name() if device == "cuda" else {"cpu": "CPU", "mps": "Metal"}[device]
    return TorchSequences(model, tokenizer, LoadReport(options, description, tuple(notices)))


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "mps" and torch.backends.mps.is_macos_or_newer(14, 0)


def _report_progress_to(work: Work) -> None:
    def follow(items: Any) -> Iterator[Any]:
        for done, item in enumerate(items):
            work.report("Loading the weights", done / len(items))
            yield item

    def make_bar(factory: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if keywords.get("desc") == "Loading weights":
            return follow(arguments[0])
        return factory(*arguments, **keywords | {"disable": True})

    transformers.utils.logging.set_tqdm_hook(make_bar)
