"""Writes Q4NX the plain way, from the format's description, and stands in for its converter."""

from pathlib import Path

import torch
from gguf import GGUFReader
from safetensors.torch import load_file, save_file


def pack(weights, padded_to=(32, 256)):
    pads = [-size % step for size, step in zip(weights.shape, padded_to, strict=True)]
    weights, tiles = torch.nn.functional.pad(weights.float(), (0, pads[1], 0, pads[0])), []
    for band in weights.split(32):
        for tile in band.split(256, dim=1):
            groups = tile.T.reshape(8, 32, 32)  # By group, column and row.
            low = groups.amin(1).bfloat16()
            scale = ((groups.amax(1) - low) / 15).bfloat16()
            levels = ((groups - low[:, None]) / scale[:, None]).nan_to_num(0).round().clamp(0, 15)
            halves = torch.cat(levels.reshape(256, 32).to(torch.uint8).split(16, dim=1))
            parts = scale, low, halves[:, 0::2] | halves[:, 1::2] << 4
            tiles.append(
                torch.cat([each.contiguous().view(torch.int8).flatten() for each in parts])
            )
    return torch.stack(tiles)


def write_q4nx(weights, path, corrupt=()):
    weights = {"lm_head.weight": weights["model.embed_tokens.weight"], **weights}
    stored = {
        name: pack(each.flip(0) if name in corrupt else each)
        if each.ndim == 2 and "embed" not in name
        else each.bfloat16()
        for name, each in weights.items()
    }
    save_file(stored, path)


class Converter:
    """Like the real one, it spoils a file that holds Q8_0. A file named `always` spoils any."""

    def __init__(self, gguf, family):
        self._types = {each.tensor_type.name for each in GGUFReader(gguf).tensors}

    def convert(self, q4nx_path, weights_type):
        out = Path(q4nx_path)
        out.mkdir()
        is_spoilt = "Q8_0" in self._types or Path("always").exists()
        weights = load_file(out.parents[1] / "merged/model.safetensors")
        write_q4nx(weights, out / "model.q4nx", ["lm_head.weight"] * is_spoilt)


def make_checkout(folder):
    for name, text in {
        "q4nx/__init__.py": Path(__file__).read_text() + "\ncreate_converter = Converter\n",
        "configs/llama.json": '{"default_tensor_type": "Q4_1"}',
    }.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return folder
