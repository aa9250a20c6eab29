"""Reads a Q4NX file, and compares it with the weights that it was made from.

It is a safetensors file. A matrix is cut into tiles of 32 rows by 256 columns, and a tile is 5,120
bytes: scales and minimums in bfloat16 for each 32 columns of a row, then four bits for each weight.
"""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

MOST_ERROR = 0.2
# For each row of a tile.
_MOST_LOCAL_ERROR = 0.5

_ROWS, _COLUMNS, _GROUP = 32, 256, 32
_TILE_BYTES, _FACTOR_BYTES = 5120, 512
_HEAD, _EMBEDDING = "lm_head.weight", "model.embed_tokens.weight"
# For some families the converter pads a side to a multiple of 512.
_PADDINGS = ((_ROWS, _COLUMNS), (_ROWS, 512), (512, _COLUMNS))
_NAMED_WORST = 20


def decode(packed: Any, rows: int, columns: int) -> Any:
    """Raises `ValueError` if the tiles do not fit that size."""
    tiles = (
        packed.view(torch.uint8).reshape(-1, _TILE_BYTES) if packed.shape[-1] == _TILE_BYTES else ()
    )
    grids = (
        (math.ceil(rows / tall) * tall // _ROWS, math.ceil(columns / wide) * wide // _COLUMNS)
        for tall, wide in _PADDINGS
    )
    if not (grid := next((each for each in grids if math.prod(each) == len(tiles)), None)):
        raise ValueError(f"{tuple(packed.shape)} does not hold a matrix of {rows} by {columns}")
    scales, minimums, nibbles = (
        each.contiguous()
        for each in torch.tensor_split(tiles, [_FACTOR_BYTES, 2 * _FACTOR_BYTES], 1)
    )
    # The upper 16 rows come first, column by column. Of two rows, the upper has the low bits.
    levels = torch.stack([nibbles & 15, nibbles >> 4], -1).view(-1, 2, _COLUMNS, _ROWS // 2)
    levels = levels.transpose(2, 3).reshape(-1, _ROWS, _COLUMNS // _GROUP, _GROUP)
    scale, minimum = (
        each.view(torch.bfloat16).view(-1, _COLUMNS // _GROUP, _ROWS, 1).transpose(1, 2).float()
        for each in (scales, minimums)
    )
    weights = (levels * scale + minimum).reshape(*grid, _ROWS, _COLUMNS).transpose(1, 2)
    return weights.reshape(grid[0] * _ROWS, -1)[:rows, :columns]


def compare(q4nx: Path, merged: Path) -> dict[str, Any]:
    """Every tensor of the merged model must be there, within the relative error."""
    with ExitStack() as files:
        try:
            written = files.enter_context(safe_open(q4nx, "pt"))
        except (OSError, SafetensorError) as error:
            return {"error": f"the converter's output cannot be read: {error}"}
        shards = [files.enter_context(safe_open(x, "pt")) for x in merged.glob("*.safetensors")]
        sources = {name: (shard, name) for shard in shards for name in shard.keys()}  # noqa: SIM118
        sources.setdefault(_HEAD, sources[_EMBEDDING])  # Tied weights are saved once.
        errors, matrices, held = {}, 0, set(written.keys())
        for name, (shard, saved_as) in sources.items():
            weights = shard.get_tensor(saved_as).float()
            matrices += weights.ndim == 2
            found = _weights_in(written.get_tensor(name), name, weights) if name in held else None
            errors[name] = math.inf if found is None else _error(found, weights)
    failed = sorted(name for name in errors if errors[name] > MOST_ERROR)
    largest = max(errors.values())
    return {
        "tensors": len(errors),
        "matrices": matrices,
        "failed": len(failed),
        "failed_names": failed[:_NAMED_WORST],
        "largest_error": round(largest, 4) if math.isfinite(largest) else None,
    }


def _weights_in(stored: Any, name: str, weights: Any) -> Any:
    """None unless it has the form and the size that the format gives it."""
    if weights.ndim == 2 and name != _EMBEDDING:
        try:
            return decode(stored, *weights.shape) if stored.dtype == torch.int8 else None
        except ValueError:
            return None
    is_plain = stored.dtype == torch.bfloat16 and stored.shape == weights.shape
    return stored.float() if is_plain else None


def _error(found: Any, weights: Any) -> float:
    """Relative to the whole. A lost tile would drown in that, so it counts as infinite."""
    difference, size = found - weights, weights.norm().clamp(min=1e-30)
    negligible = 0.1 * size * math.sqrt(_COLUMNS / weights.numel())
    for wrong, true in zip(*(x.split(_COLUMNS, -1) for x in (difference, weights)), strict=True):
        if not (wrong.norm(dim=-1) <= _MOST_LOCAL_ERROR * true.norm(dim=-1) + negligible).all():
            return math.inf
    return float(difference.norm() / size)
