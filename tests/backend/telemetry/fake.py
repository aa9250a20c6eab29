import subprocess
from pathlib import Path


def build_fake_nvml(folder):
    library = folder / "libnvidia-ml.so.1"
    source = Path(__file__).with_name("fake_nvml.c")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library
