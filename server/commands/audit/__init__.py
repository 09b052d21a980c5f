"""What auditors and owners ask of a share: who could read it, and who changed that."""
