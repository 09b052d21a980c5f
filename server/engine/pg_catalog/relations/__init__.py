"""Builds the rows of each system table. One that is in no `CONTENTS` here has its columns and no rows."""
