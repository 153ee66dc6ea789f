"""Message passing, the backbones, and the stored model."""
