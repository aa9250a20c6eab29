"""Every check that needs a GPU, with the emulator's answer beside the GPU's."""
