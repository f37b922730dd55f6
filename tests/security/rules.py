"""Who may use each route, by its name, or by its pattern if it has none. HEAD goes with GET."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Who:
    may: frozenset
    see: frozenset  # of the others, these get 403, and the rest 404


def _who(may, see=""):
    return Who(frozenset(may.split()), frozenset(see.split()))


_PROJECT = "viewer editor chief submitter"  # the chief owns it, and the submitter is an editor
_EXPERIMENT = f"{_PROJECT} superuser"
_ALL = f"{_EXPERIMENT} outsider"

PUBLIC = "public"  # needs no sign-in, and must give nothing away
USERS = _who(_ALL)
READERS = _who(_EXPERIMENT)
EDITORS = _who("editor chief submitter superuser", _EXPERIMENT)
MANAGERS = _who("chief submitter superuser", _EXPERIMENT)
SUBMITTER = _who("submitter", _EXPERIMENT)
OWN = _who("submitter")
MEMBERS = _who(_PROJECT)
OWNERS = _who("chief", _PROJECT)
SUPERUSERS = _who("superuser", _ALL)

_PAGES = [
    (USERS, "GET", "home compare templates session api-reference plotly"),
    (USERS, "GET POST", "submit projects profile notifications tokens accounts"),
    (USERS, "GET POST", "import"),
    (USERS, "POST", "submit-preview submit-table submit-sift notifications-test"),
    (USERS, "GET POST PUT OPTIONS", "password_change"),
    (USERS, "POST OPTIONS", "logout"),
    (USERS, "GET POST", "attach"),
    (SUPERUSERS, "GET", "metrics"),
    (READERS, "GET", "experiment experiment-export experiment-export-points"),
    (READERS, "GET", "run run-export run-log run-log-download run-log-search"),
    (READERS, "POST", "experiment-runs-open"),
    (READERS, "GET POST", "run-board experiment-board compare-board"),
    (EDITORS, "GET", "experiment-settings"),
    (READERS, "GET", "run-numbers-progress"),
    (EDITORS, "GET", "run-numbers"),
    (EDITORS, "POST", "run-numbers-preview run-numbers-add run-numbers-remove"),
    (EDITORS, "POST", "experiment-cancel experiment-pause run-cancel run-notes"),
    (EDITORS, "POST", "experiment-runs-cancel experiment-runs-pause experiment-rename"),
    (EDITORS, "POST", "experiment-objective"),
    (EDITORS, "POST", "experiment-notes experiment-tags experiment-archive experiment-unarchive"),
    (MANAGERS, "POST", "experiment-move"),
    (MANAGERS, "GET POST", "experiment-delete"),
    (SUBMITTER, "POST", "experiment-resume experiment-rerun experiment-extend run-rerun"),
    (SUBMITTER, "POST", "experiment-runs-resume experiment-runs-rerun"),
    (SUBMITTER, "GET POST", "run-files run-continue experiment-evaluate"),
    (SUBMITTER, "GET", "run-file"),
    (READERS, "GET", "experiment-code experiment-code-download"),
    (SUBMITTER, "POST", "experiment-code-fetch"),
    (MEMBERS, "GET", "project"),
    (OWNERS, "POST", "project-change project-delete"),
    (OWNERS, "POST", "project-add-member project-set-role project-remove-member"),
    (OWN, "GET", "account account-activity"),
    (OWN, "POST", "account-test account-sign-in account-settings account-delete request-answer"),
    (OWN, "POST", "account-key account-new-key account-certificate"),
    (SUPERUSERS, "GET POST", "connect"),
    (OWN, "GET", "account-connect"),
    (OWN, "POST", "account-advance account-discard account-first-job"),
    (USERS, "GET POST", "environments"),
    (OWN, "GET POST", "personal-environment"),
    (OWN, "POST", "personal-environment-delete"),
    (OWN, "POST", "template-rename template-delete token-revoke"),
]

_REST = [
    (USERS, "GET", "api-root schema me overview notifications cluster-list cluster-detail"),
    (USERS, "GET", "run-list job-list event-list request-list"),
    (USERS, "GET POST", "experiment-list project-list template-list account-list token-list"),
    (USERS, "POST", "attach attachable-jobs"),
    (USERS, "GET PATCH", "profile notifications-settings"),
    (USERS, "POST", "imports imports-archive"),
    (USERS, "POST", "uploads experiment-preview notifications-test"),
    (READERS, "GET", "experiment-detail experiment-clone experiment-deletion analysis"),
    (READERS, "GET", "experiment-groups"),
    (READERS, "GET", "experiment-export experiment-export-points job-detail event-detail"),
    (READERS, "GET", "run-detail run-export run-search run-charts run-points run-timeline"),
    (READERS, "GET", "run-logs run-log run-download-log run-metrics run-records run-sources"),
    (READERS, "GET", "run-usage"),
    (READERS, "GET", "overlay overlay-points comparison"),
    (READERS, "GET", "run-figure overlay-figure analysis-figure"),
    (READERS, "GET", "run-metric-locations experiment-picked-numbers"),
    (READERS, "POST", "run-pattern-preview"),
    (EDITORS, "POST DELETE", "experiment-picked-numbers"),
    (EDITORS, "PATCH", "experiment-detail run-detail"),
    (EDITORS, "POST", "experiment-cancel experiment-pause run-cancel"),
    (EDITORS, "POST", "experiment-runs-cancel experiment-runs-pause"),
    (MANAGERS, "DELETE", "experiment-detail"),
    (SUBMITTER, "POST", "experiment-resume experiment-rerun experiment-extend"),
    (SUBMITTER, "POST", "experiment-runs-resume experiment-runs-rerun run-files run-downloads"),
    (SUBMITTER, "POST", "run-continue experiment-evaluate"),
    (SUBMITTER, "GET", "run-download"),
    (READERS, "GET", "run-provenance experiment-code experiment-code-file experiment-code-archive"),
    (SUBMITTER, "POST", "experiment-code"),
    (MEMBERS, "GET", "project-detail"),
    (OWNERS, "PATCH DELETE", "project-detail project-member"),
    (OWNERS, "POST", "project-members"),
    (OWN, "GET PATCH DELETE", "account-detail template-detail"),
    (USERS, "GET POST", "personal-environment-list"),
    (OWN, "GET PATCH DELETE", "personal-environment-detail"),
    (USERS, "GET", "connect"),
    (SUPERUSERS, "POST", "connect"),
    (USERS, "POST", "connect-host"),
    (OWN, "GET DELETE", "token-detail"),
    (OWN, "GET", "request-detail"),
    (OWN, "PUT", "account-certificate"),
    (OWN, "POST", "account-key account-self-test account-sign-in request-answer request-give-up"),
    (SUPERUSERS, "GET", "usage node-hours cluster-accounts cluster-preset"),
    (SUPERUSERS, "GET POST", "presets queue-list environment-list user-list"),
    (SUPERUSERS, "GET PATCH", "user-detail"),
    (SUPERUSERS, "GET PATCH DELETE", "queue-detail environment-detail"),
    (SUPERUSERS, "PATCH DELETE", "cluster-detail"),
    (SUPERUSERS, "POST", "cluster-list cluster-fetch-host-keys cluster-fetch-queues"),
    (SUPERUSERS, "POST", "cluster-resume-accounts request-pin request-adopt"),
]

FONT = r"^(?P<name>font-roboto/[A-Za-z0-9_-]+\.woff2)\Z"
NO_ROUTE = "^api/"
_PUBLIC = ["healthz", "healthz/web", "login", "admin/login/", "sign-in-link", "sso", "sso-callback"]
_PUBLIC += ["admin:login", "board-file", FONT]

# What a read-only token may send by POST, as it changes nothing
READING_POSTS = {"api:experiment-preview", "run-board", "experiment-board", "compare-board"}
READING_POSTS |= {"api:run-pattern-preview"}


def _table():
    rules = {NO_ROUTE: {}} | dict.fromkeys(_PUBLIC, PUBLIC)
    for prefix, lines in (("", _PAGES), ("api:", _REST)):
        for who, methods, names in lines:
            for name in names.split():
                rules.setdefault(prefix + name, {}).update(dict.fromkeys(methods.split(), who))
    return rules


RULES = _table()
