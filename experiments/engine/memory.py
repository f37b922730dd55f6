"""What a worker remembers of an account from one cycle to the next.

All of it can be read from the database again. It holds only for the very next epoch of the lease,
so it is dropped if another worker has had the account, or if a cycle did not end properly.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from clusters.models import Account

if TYPE_CHECKING:
    from experiments.engine.ingest.watchlist import Watchlist


@dataclass
class Memory:
    cluster_id: int
    epoch: int = 0
    setup: tuple[Any, ...] = ()  # see `setup_of`
    control_at: datetime | None = None  # of the next control pass; None is the next cycle
    has_jobs: bool = False
    is_failing: bool = False
    watchlist: "Watchlist | None" = None
    unread: set[int] = field(default_factory=set)  # streams that were seen to have more


_kept: dict[int, Memory] = {}  # by account


def peek(account_id: int) -> Memory | None:
    return _kept.get(account_id)


def take(account: Account, last_epoch: int) -> Memory:
    memory, setup = _kept.pop(account.pk, None), setup_of(account)
    if memory is None or memory.epoch != last_epoch:
        memory = Memory(account.cluster_id)
    if memory.setup != setup:
        memory.control_at = None
    memory.epoch, memory.setup = last_epoch + 1, setup
    return memory


def keep(account_id: int, memory: Memory) -> None:
    _kept[account_id] = memory


def forget_all_but(account_ids: set[int]) -> None:
    for pk in set(_kept) - account_ids:
        _kept.pop(pk, None)


def setup_of(account: Account) -> tuple[Any, ...]:
    """What an admin or the user has set. A change calls for a control pass, however it was made."""
    values = [
        getattr(row, column.attname)
        for row in (account, account.cluster)
        for column in row._meta.fields
        if column.name != "next_poll_at"
    ]
    return *values, account.user.is_active, account.user.is_superuser
