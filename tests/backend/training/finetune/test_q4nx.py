import pytest
import torch
from safetensors.torch import load_file, save_file

from backend.training.finetune.q4nx import MOST_ERROR, compare, decode
from backend.training.finetune.tools import runs_as
from tests.backend.training.finetune.packing import pack, write_q4nx

UP = "model.layers.0.mlp.up_proj.weight"


def test_each_byte_of_a_tile_means_what_the_format_says():
    tile = torch.zeros(5120, dtype=torch.uint8)
    factors = tile[:1024].view(torch.bfloat16)
    factors[2 * 32 + 19], factors[256 + 2 * 32 + 19] = 0.5, -1  # Columns 64 to 95 of row 19.
    tile[1024 + 2048 + 70 * 8 + 1] = (
        0xB0  # The lower half, column 70, the second of rows 18 and 19.
    )
    expected = torch.zeros(32, 256)
    expected[19, 64:96] = -1
    expected[19, 70] = 11 * 0.5 - 1
    assert torch.equal(decode(tile.view(torch.int8)[None], 32, 256), expected)


@pytest.mark.parametrize("padded_to", [(32, 256), (32, 512), (512, 256)])
@pytest.mark.parametrize("shape", [(64, 576), (96, 32)])
def test_what_is_packed_comes_back(shape, padded_to):
    weights = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    assert (decode(pack(weights, padded_to), *shape) - weights).norm() < 0.1 * weights.norm()


@pytest.fixture
def weights(tmp_path):
    torch.manual_seed(0)
    shapes = {"model.embed_tokens.weight": (96, 64), UP: (128, 64), "model.norm.weight": (64,)}
    made = {name: torch.randn(shape).half() for name, shape in shapes.items()}
    save_file(made, tmp_path / "model.safetensors")
    return made


def test_a_true_file_passes_with_its_tied_head(weights, tmp_path):
    write_q4nx(weights, tmp_path / "m.q4nx")
    found = compare(tmp_path / "m.q4nx", tmp_path)
    assert (found["matrices"], found["tensors"], found["failed"]) == (3, 4, 0)
    assert 0.05 < found["largest_error"] < 0.1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: stored.pop(UP),
        lambda stored: stored.update({UP: stored[UP].flip(0)}),
        lambda stored: stored.update({UP: stored[UP][:-1].clone()}),
        lambda stored: stored[UP][0, :2].fill_(-1),
        lambda stored: stored.update({UP: stored[UP].view(torch.uint8)}),
    ],
    ids=["left out", "tiles out of order", "cut short", "a scale that is no number", "unsigned"],
)
def test_one_bad_matrix_is_named(weights, tmp_path, spoil):
    write_q4nx(weights, tmp_path / "m.q4nx")
    spoil(stored := {name: each.clone() for name, each in load_file(tmp_path / "m.q4nx").items()})
    save_file(stored, tmp_path / "bad.q4nx")
    assert compare(tmp_path / "bad.q4nx", tmp_path)["failed_names"] == [UP]


def test_one_lost_tile_in_a_large_matrix_is_found(weights, tmp_path):
    weights[UP] = torch.randn(2048, 1024).half()
    save_file(weights, tmp_path / "model.safetensors")
    write_q4nx(weights, tmp_path / "m.q4nx")
    stored = {name: each.clone() for name, each in load_file(tmp_path / "m.q4nx").items()}
    stored[UP][7] = 0
    save_file(stored, tmp_path / "bad.q4nx")
    assert (decode(stored[UP], 2048, 1024) - weights[UP]).norm() < MOST_ERROR * weights[UP].norm()
    assert compare(tmp_path / "bad.q4nx", tmp_path)["failed_names"] == [UP]


def test_an_unreadable_file_is_a_failed_attempt(weights, tmp_path):
    (tmp_path / "m.q4nx").write_bytes(b"half")
    assert "cannot be read" in compare(tmp_path / "m.q4nx", tmp_path)["error"]


def test_fastflowlm_runs_models_and_not_families():
    assert runs_as("mine", "llama", [2048, 16, 128_256]) == "Llama 3.2 1B"
    assert runs_as("SmolLM2", "llama", [576, 30, 49_152]) is None
    assert runs_as("Qwen/Qwen2.5-Coder-3B", "qwen2", [2048, 36, 151_936]) is None
