"""A job as one file, which any store can take in and play back."""
