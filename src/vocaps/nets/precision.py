"""When to compute in bfloat16."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch


@cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def half_precision(device: torch.device, wanted: bool = True) -> AbstractContextManager[object]:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    return torch.autocast(device.type, torch.bfloat16) if wanted and _has_bfloat16(device.type) else nullcontext()
