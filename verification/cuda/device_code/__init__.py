"""What a compiler made for a GPU, read from its output. Nothing here needs the device."""
