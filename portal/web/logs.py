"""A run's logs: which one to open, and windows of its text that the page polls for."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import filesizeformat
from django.views.decorators.http import require_safe

from experiments.files import filestore, log_search
from experiments.files.logs import STDERR, cap_note, of_run
from experiments.files.segments import Gap
from experiments.models import Attempt, Run, Stream
from experiments.readers.terminal import collapse
from portal import downloads
from portal.web.access import find_run

WINDOW = 128 * 2**10
MAX_BEHIND = 8 * WINDOW  # a page that is further behind skips to the end
_ORDER = {Stream.Kind.LOG: 0, Stream.Kind.LAUNCH_LOG: 1, Stream.Kind.JOB_LOG: 2}


@dataclass(frozen=True)
class Window:
    start: int
    end: int  # of `text`; the next window starts here
    text: str  # whole lines, which will not change
    rest: str = ""  # the line still being written, or the end of a log that passed its cap
    has_more: bool = False
    gap: str = ""  # says what the log lacks, which may be far from this window


def in_order(run: Run, attempts: Sequence[Attempt]) -> list[Stream]:
    by_id = {it.pk: it for it in attempts}
    streams = list(of_run(run).select_related(None).defer("tail", "reader_state", "fingerprint"))
    for stream in streams:
        stream.attempt = by_id.get(stream.attempt_id or 0)
    return sorted(streams, key=lambda it: (_ORDER[Stream.Kind(it.kind)], it.rank or 0, it.pk))


def by_attempt(
    streams: Sequence[Stream], attempts: Sequence[Attempt]
) -> list[tuple[Attempt, list[tuple[int, str]]]]:
    """For each attempt, the latest first, its logs' ids and titles."""
    return [
        (it, [(s.pk, _title(s)) for s in _of_attempt(streams, it)]) for it in reversed(attempts)
    ]


def choose(
    streams: Sequence[Stream], asked: str, attempt: Attempt | None, rank_at_fault: int | None
) -> Stream | None:
    """The one asked for; else that of the rank at fault; else the first that has some text."""
    if wanted := next((it for it in streams if str(it.pk) == asked), None):
        return wanted
    if attempt is None:
        return None
    rank = attempt.failed_rank if rank_at_fault is None else rank_at_fault
    own = _of_attempt(streams, attempt)
    at_fault = [it for it in own if rank is not None and it.rank == rank]
    at_fault.sort(key=lambda it: not (it.origin == STDERR and it.stored))
    return next(iter([*at_fault, *(it for it in own if it.stored), *own, *streams[-1:]]), None)


def last_window(stream: Stream) -> Window:
    shown = window_from(stream, _last_lines(stream, stream.stored)[0])
    if gap := filestore.first_gap(stream):
        sizes = (gap.start, stream.stored - gap.end, gap.end - gap.start)
        template = (
            "The portal keeps the first {} and the last {} of this log, and the download has both. "
            "The {} between them are only on the cluster."
        )
        return replace(shown, gap=template.format(*map(filesizeformat, sizes)))
    return shown


def window_from(stream: Stream, start: int) -> Window:
    data = filestore.read(stream, start, WINDOW)
    if start < stream.stored and not data:
        gap = Gap(start, filestore.gap_at(stream, start).end)
        return Window(*gap, filestore.gap_note(stream, gap) + "\n", has_more=True)
    has_more = bool(data) and start + len(data) < stream.stored
    lines, newline, rest = data.rpartition(b"\n")
    if newline or not has_more:
        end = start + len(lines + newline)
        open_line = "" if has_more else collapse(rest) + _past_cap(stream)
        return Window(start, end, collapse(lines + newline), open_line, has_more)
    if (redraw := data.rfind(b"\r", 0, -2)) > 0:  # a progress bar overwrites all before it
        return Window(start, start + redraw, "", has_more=True)
    return Window(start, start + len(data), collapse(data) + "\n", has_more=True)


def window_before(stream: Stream, end: int) -> Window:
    start, data = _last_lines(stream, end)
    if end and not data:
        gap = Gap(filestore.gap_at(stream, end - 1).start, end)
        return Window(*gap, filestore.gap_note(stream, gap) + "\n")
    text = collapse(data)
    return Window(start, end, text if text.endswith("\n") or not text else text + "\n")


@require_safe
def window(request: HttpRequest, pk: int, log: int) -> HttpResponse:
    """The text before the offset `before`, or from `from`, or else the latest."""
    run = find_run(request, pk)
    stream = get_object_or_404(of_run(run), pk=log)
    before, start = (_offset(request.GET.get(name, ""), stream) for name in ("before", "from"))
    if before is not None:
        shown = window_before(stream, before)
    elif start is None or stream.stored - start > MAX_BEHIND:
        shown = last_window(stream)
    else:
        shown = window_from(stream, start)
    return JsonResponse(asdict(shown) | {"finished": run.finished})


@require_safe
def download(request: HttpRequest, pk: int, log: int) -> StreamingHttpResponse:
    return downloads.log(find_run(request, pk), log)


@require_safe
def search(request: HttpRequest, pk: int) -> HttpResponse:
    run, text = find_run(request, pk), request.GET.get("q", "").strip()
    context: dict[str, object] = {"run": run}
    if len(text) > log_search.MAX_TEXT:
        context["problem"] = f"Search for at most {log_search.MAX_TEXT} characters."
    elif text:
        context["found"] = found = log_search.search_run(run, of_run(run), text)
        context["hits"] = [(it, _full_title(it.log), _split(it.text, text)) for it in found.hits]
    return render(request, "run/log_hits.html", context)


def _split(line: str, text: str) -> list[str]:
    """What comes before the text, the text as the line spells it, and what follows."""
    return re.split(f"({re.escape(text)})", line, maxsplit=1, flags=re.IGNORECASE)


def _full_title(stream: Stream) -> str:
    is_later = stream.attempt and stream.attempt.number > 1
    return f"{_title(stream)}, {stream.attempt}" if is_later else _title(stream)


def _of_attempt(streams: Sequence[Stream], attempt: Attempt) -> list[Stream]:
    shared = (None, attempt.job_id)
    return [it for it in streams if it.attempt == attempt or (it.attempt, it.job_id) == shared]


def _title(stream: Stream) -> str:
    if stream.kind == Stream.Kind.LOG and stream.attempt and not stream.attempt.job.has_journal:
        return stream.path.rpartition("/")[2]
    if stream.kind == Stream.Kind.LOG:
        return f"Rank {stream.rank} on {stream.host}"
    return "Set-up and launcher" if stream.kind == Stream.Kind.LAUNCH_LOG else "Scheduler's log"


def _offset(text: str, stream: Stream) -> int | None:
    return min(int(text), stream.stored) if text.isdecimal() and len(text) < 19 else None


def _last_lines(stream: Stream, end: int) -> tuple[int, bytes]:
    """The window that ends at `end`, from its first whole line on, and where that starts."""
    data = filestore.read_before(stream, end, WINDOW)
    if len(data) == WINDOW < end:
        data = data[data.find(b"\n", 0, -1) + 1 or data.find(b"\r", 0, -1) + 1 :]
    return end - len(data), data


def _past_cap(stream: Stream) -> str:
    return cap_note(stream) + collapse(bytes(stream.tail)) if stream.tail else ""
