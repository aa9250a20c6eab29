"""Reads a Q4NX file, and compares it with the weights that it was made from.

It is a safetensors file. A matrix is cut into tiles of 32 rows by 256 columns, and a tile is 5,120
bytes: scales and minimums in bfloat16 for each 32 columns of a row, then four bits for each weight.
"""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

MOST_ERROR = 0.2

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
        written = files.enter_context(safe_open(q4nx, "pt"))
        shards = [files.enter_context(safe_open(x, "pt")) for x in merged.glob("*.safetensors")]
        sources = {name: (shard, name) for shard in shards for name in shard.keys()}  # noqa: SIM118
        sources.setdefault(_HEAD, sources[_EMBEDDING])  # Tied weights are saved once.
        errors, matrices, held = {}, 0, set(written.keys())
        for name, (shard, saved_as) in sources.items():
            weights = shard.get_tensor(saved_as).float()
            matrices += weights.ndim == 2
            errors[name] = _error(written.get_tensor(name), weights) if name in held else math.inf
    failed = sorted(name for name in errors if errors[name] > MOST_ERROR)
    largest = max(errors.values())
    return {
        "tensors": len(errors),
        "matrices": matrices,
        "failed": len(failed),
        "failed_names": failed[:_NAMED_WORST],
        "largest_error": round(largest, 4) if math.isfinite(largest) else None,
    }


def _error(stored: Any, weights: Any) -> float:
    try:
        found = stored.float() if stored.is_floating_point() else decode(stored, *weights.shape)
    except (ValueError, TypeError):
        return math.inf
    if found.shape != weights.shape:
        return math.inf
    error = float((found - weights).norm() / weights.norm().clamp(min=1e-30))
    return error if math.isfinite(error) else math.inf
