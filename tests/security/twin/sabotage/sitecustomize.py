"""Takes one defence out of a server. Python runs this file at start-up if its folder is on PYTHONPATH.

Each entry replaces one function by name, and `patch` fails if there is no longer such a function.
"""

import os
from unittest.mock import patch


def _raise(error):
    raise error


DEFENCES = {
    "gate": ("policy.enforce.gate._Gate.check", lambda self, node, *scope: node),
    "barrier": (
        "server.engine.share.catalog_builder.CatalogBuilder.create_barrier",
        lambda self, sql: self.create_view("main", self._new_name(), sql),
    ),
    "guards": ("policy.secure_views.try_guards.Guard.body", lambda self, query: query),
    "time zone rule": ("policy.secure_views.direct_path.DirectPath.ignores_time_zone", lambda self, body: True),
    "neutral error": ("server.engine.share.slices.slice_error", lambda error, *about: error),
    "fallback to slices": ("server.engine.reader.execute._raise_if_stopped", _raise),
}

if defence := os.environ.get("SABOTAGED_DEFENCE"):
    patch(*DEFENCES[defence]).start()
