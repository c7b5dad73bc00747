"""What PyTorch, transformers and bitsandbytes can do here, found by trying."""

import importlib.util
from dataclasses import replace

import torch
import transformers

from plimsoll.core.installation import Installation
from plimsoll.loaders.light import Finding
from plimsoll.loaders.transformers.precision import Device, Runtime, bits_asked_for, choose_device
from plimsoll.options.load import LoadOptions


def probe() -> Finding:
    torch.ones(2).sum().item()
    _ = transformers.PreTrainedModel  # transformers imports lazily
    devices = {"cpu": (), "cuda": ("cuda",), "mps": ("metal",)}
    return Finding(devices[_read_accelerator().accelerator])


def why_unavailable(option: str) -> str | None:
    """For the options in the loader's `checked_options`."""
    return _bitsandbytes_problem(4 if option == "load_in_4bit" else 8, _read_accelerator().accelerator)


def read_runtime(options: LoadOptions) -> Runtime:
    runtime = Runtime() if options.n_gpu_layers == 0 else _read_accelerator()
    device, bits = choose_device(options, runtime), bits_asked_for(options)
    if not bits or not (problem := _bitsandbytes_problem(bits, device)):
        return runtime
    other = 8 if bits == 4 else 4
    problems = {bits: problem, other: _bitsandbytes_problem(other, device)}
    return replace(runtime, bitsandbytes_problems={width: why for width, why in problems.items() if why})


def _read_accelerator() -> Runtime:
    if torch.cuda.is_available():
        return Runtime(
            "cuda",
            torch.cuda.is_bf16_supported(including_emulation=False),
            min(map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))),
            transformers.utils.is_flash_attn_2_available(),
        )
    if torch.backends.mps.is_available():
        return Runtime("mps", torch.backends.mps.is_macos_or_newer(14, 0))
    return Runtime()


def _bitsandbytes_problem(bits: int, device: Device) -> str | None:
    if not importlib.util.find_spec("bitsandbytes"):
        return f"bitsandbytes is not installed. Run `{Installation.locate().installing('transformers')}`."
    try:
        import bitsandbytes

        plain = torch.nn.Linear(64, 64, bias=False)
        layer = (
            bitsandbytes.nn.Linear4bit(64, 64, bias=False, compute_dtype=torch.float32, quant_type="nf4")
            if bits == 4
            else bitsandbytes.nn.Linear8bitLt(64, 64, bias=False, has_fp16_weights=False)
        )
        layer.load_state_dict(plain.state_dict())
        inputs = torch.randn(2, 64)
        with torch.no_grad():
            expected, found = plain(inputs), layer.to(device)(inputs.to(device)).float().cpu()
        if not (found - expected).norm() < 0.5 * expected.norm():
            raise ArithmeticError("its results are wrong")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return f"bitsandbytes does not work on this {'CPU' if device == 'cpu' else 'GPU'} ({cause})."
    return None
