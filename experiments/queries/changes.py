"""Versions: cheap summaries that change whenever what a page shows does.

A poll that has the present version gets no new page. They are plain SQL, as the ORM takes ten times
as long to build these statements as the database takes to run them.
"""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Count, Max, OuterRef, Q, Subquery

from experiments.models import Event, Experiment
from experiments.models.states import UNFINISHED

Version = list[tuple[object, ...]]

_EXPERIMENT = """
    e.state, e.reason, e.message, e.name, e.notes, e.warnings, e.archived_at, e.project_id,
    e.objective_metric, e.objective_goal, e.budget, e.deletion_id, e.grouped_over,
    e.recommended_run_id,
    (SELECT MAX(id) + COUNT(*) FROM experiments_tag WHERE experiment_id = e.id),
    a.status, a.problem, COALESCE(l.poll_problem, ''), c.paused, c.maintenance
"""
_ITS_ACCOUNT = """
    JOIN clusters_account a ON a.id = e.account_id
    JOIN clusters_cluster c ON c.id = a.cluster_id
    LEFT JOIN clusters_lease l ON l.account_id = a.id
"""
_OF_RUNS = f"""
    SELECT r.*, {_EXPERIMENT},
    (SELECT MAX(id) FROM experiments_event WHERE run_id = r.id),
    (SELECT COUNT(*) FROM experiments_pendingreread WHERE run_id = r.id),
    (SELECT SUM(count) + SUM(attempt) FROM experiments_series WHERE run_id = r.id),
    (SELECT MAX(j.checked_at) FROM experiments_attempt t
        JOIN experiments_job j ON j.id = t.job_id WHERE t.run_id = r.id),
    (SELECT COUNT(*) + SUM(s.seen) + SUM(s.stored) FROM experiments_attempt t
        JOIN experiments_stream s ON s.attempt_id = t.id WHERE t.run_id = r.id),
    (SELECT MAX(read_at) FROM experiments_nodeusage WHERE run_id = r.id)
    FROM experiments_run r JOIN experiments_experiment e ON e.id = r.experiment_id {_ITS_ACCOUNT}
    WHERE r.id IN ({{}}) ORDER BY r.id
"""
_LIVE_POINTS = """
    (SELECT SUM(s.count) FROM experiments_run r JOIN experiments_series s ON s.run_id = r.id
        WHERE r.experiment_id = e.id AND r.state = 'running')
"""
_OF_EXPERIMENT = f"""
    SELECT {_EXPERIMENT},
    (SELECT MAX(id) FROM experiments_event WHERE experiment_id = e.id),
    (SELECT COUNT(*) FROM experiments_run WHERE experiment_id = e.id AND state = 'waiting'),
    (SELECT COUNT(*) FROM experiments_run WHERE experiment_id = e.id AND state = 'running'),
    (SELECT MIN(score) FROM experiments_run WHERE experiment_id = e.id),
    {{}}
    FROM experiments_experiment e {_ITS_ACCOUNT} WHERE e.id = %s
"""


def of_runs(ids: Sequence[int]) -> Version:
    return _rows(_OF_RUNS.format(", ".join(["%s"] * len(ids))), ids) if ids else []


def of_experiment(pk: int, *, curves: bool = True) -> Version:
    """Without `curves`, the points of its running runs do not count."""
    return _rows(_OF_EXPERIMENT.format(_LIVE_POINTS if curves else "0"), [pk])


def of_home(user: User) -> Version:
    """The states of the user's experiments, runs and accounts, but not the points of curves."""
    is_live = Q(state__in=UNFINISHED)
    latest = Event.objects.filter(experiment=OuterRef("pk")).order_by("-id").values("id")[:1]
    found = Experiment.objects.restrict(user).aggregate(
        Count("id"),
        Max("id"),
        Max("finished_at"),
        live=Count("id", filter=is_live),
        event=Max(Subquery(latest), filter=is_live),
    )
    own = """
        SELECT (SELECT MAX(id) FROM experiments_event WHERE user_id = u.id), a.status, a.problem
        FROM auth_user u LEFT JOIN clusters_account a ON a.user_id = u.id
        WHERE u.id = %s ORDER BY a.id
    """
    return [tuple(found.values()), *_rows(own, [user.pk])]


def _rows(sql: str, parameters: Sequence[int]) -> Version:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())
