"""The ranking core: arrays in, arrays out. No Flax and no files."""
