"""CHECK SHARE: every check, in one place."""

from collections.abc import Collection

from policy.lint import body_checks, share_checks
from policy.lint.finding import Finding
from policy.lint.survey import Survey


def check_share(survey: Survey, roles: Collection[str]) -> list[Finding]:
    """Returns each finding once, with the errors first."""
    findings = [
        *share_checks.broken_views(survey),
        *share_checks.raw_tables(survey),
        *share_checks.mapping_tables(survey),
        *share_checks.policy_macros(survey),
        *share_checks.columns_elsewhere(survey),
        *share_checks.enum_labels(survey),
        *share_checks.stale_patterns(survey),
        *share_checks.hidden_names(survey),
    ]
    for body in survey.bodies:
        findings += body_checks.select_star(survey, body)
        findings += body_checks.negated_role(body)
        findings += body_checks.unknown_roles(body, roles)
        findings += body_checks.weak_masks(survey, body)
    return sorted(set(findings), key=lambda f: (f.severity != "error", f.code, f.object, f.message))
