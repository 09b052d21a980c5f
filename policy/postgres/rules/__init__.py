"""Each file holds the rules for one subject. A rule changes a tree in place, and `translate.py` lists them in order."""
