"""The statements on its lease's row that every cycle makes.

They are SQL, as building them with the ORM would be most of a quiet cycle's CPU time.
"""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import F

from clusters.models import Account, Cluster, Lease

# What an admin or the user has set. A change calls for a control pass, however it was made.
_SETUP = [
    *(f"account__{it.name}" for it in Account._meta.fields),
    *(f"account__cluster__{it.name}" for it in Cluster._meta.fields if it.name != "next_poll_at"),
    "account__user__is_active",
    "account__user__is_superuser",
]
_TAKE = (
    "UPDATE clusters_lease SET epoch = epoch + 1, until = %s, due_at = NULL, needs_control = %s"
    " WHERE account_id = %s AND epoch = %s AND holder = %s AND needs_control = %s"
    " AND (until IS NULL AND %s OR until = %s)"
)
_RENEW = "UPDATE clusters_lease SET until = %s WHERE account_id = %s AND epoch = %s"
_GIVE_BACK = (
    "UPDATE clusters_lease SET until = NULL, due_at = %s, scheduled_at = %s, clock_origin = %s"
    " WHERE account_id = %s AND epoch = %s AND due_at IS NULL"
)


@cache
def _select() -> str:
    setup = {f"setup{n}": F(path) for n, path in enumerate(_SETUP)}
    rows = Lease.objects.annotate(next_poll_at=F("account__cluster__next_poll_at"), **setup)
    return rows.filter(pk=0).query.sql_with_params()[0]


def read(account_id: int) -> Lease | None:
    return next(iter(Lease.objects.raw(_select(), [account_id])), None)


def setup(row: Lease) -> list[Any]:
    return [value for name, value in vars(row).items() if name.startswith("setup")]


def next_poll_at(row: Lease) -> datetime | None:
    """The cluster's. SQLite gives it in UTC, with no zone."""
    moment: datetime | None = vars(row)["next_poll_at"]
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def take(row: Lease, holder: str, until: datetime) -> bool:
    """Raise the epoch, unless the lease was taken, renewed, moved or woken since it was read."""
    unchanged = row.pk, row.epoch, holder, row.needs_control, row.until is None, row.until
    return _update(_TAKE, until, False, *unchanged)


def renew(account_id: int, epoch: int, until: datetime) -> bool:
    return _update(_RENEW, until, account_id, epoch)


def give_back(
    account_id: int, epoch: int, due_at: datetime | None, scheduled_at: datetime, origin: float
) -> bool:
    """False if the lease was lost, or if somebody has scheduled a cycle meanwhile."""
    return _update(_GIVE_BACK, due_at, scheduled_at, origin, account_id, epoch)


def _update(sql: str, *values: Any) -> bool:
    adapt = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        cursor.execute(sql, [adapt(it) if isinstance(it, datetime) else it for it in values])
        return bool(cursor.rowcount)
