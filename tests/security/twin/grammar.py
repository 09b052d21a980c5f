"""Makes random text from templates. A `{hole}` is filled with one of the templates of the rule that has its name."""

import re

_HOLE = re.compile(r"\{([a-z_]+)\}")

# From this depth on, a hole takes its rule's first template, which therefore must not lead back to that rule.
_MAX_DEPTH = 7


def expand(random, rules, template, depth=0):
    """Each hole is drawn by itself, so two with one name may differ."""

    def fill(hole):
        templates = rules[hole[1]]
        return expand(random, rules, str(random.choice(templates) if depth < _MAX_DEPTH else templates[0]), depth + 1)

    return _HOLE.sub(fill, template)
