"""What a share exposes, worked out for its owner."""
