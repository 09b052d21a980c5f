"""What the owner's tools write as SQL, and read back."""
