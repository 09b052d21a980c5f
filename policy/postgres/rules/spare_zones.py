"""`date_trunc` of a date gives an instant. Finding its zone takes most of the time, and a cast to date drops that."""

from sqlglot import exp

from policy.postgres.trees import FOR_DATE, called_name, outermost_parentheses, written_type


def spare_zones(tree: exp.Expr) -> None:
    calls = [node for node in tree.find_all(exp.Anonymous) if called_name(node) == "date_trunc"]
    # All calls are marked or none, since GROUP BY matches them by their text.
    if all(written_type(outermost_parentheses(node).parent) == "date" for node in calls):
        for node in calls:
            node.meta[FOR_DATE] = True
