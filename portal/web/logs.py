"""Windows of a log's text, which a run's page polls for, and the search of its logs."""

import re
from dataclasses import asdict, dataclass, replace

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import filesizeformat
from django.views.decorators.http import require_safe

from experiments.files import filestore, log_search
from experiments.files.logs import cap_note, of_run
from experiments.files.segments import Gap
from experiments.models import Run, Stream
from experiments.readers.terminal import collapse
from portal import downloads
from portal.web import log_choice
from portal.web.access import find_run

WINDOW = 128 * 2**10
MAX_BEHIND = 8 * WINDOW  # a page that is further behind skips to the end


@dataclass(frozen=True)
class Window:
    start: int
    end: int  # of `text`; the next window starts here
    text: str  # whole lines, which will not change
    rest: str = ""  # the line still being written, or the end of a log that passed its cap
    has_more: bool = False
    gap: str = ""  # says what the log lacks, which may be far from this window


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
    """The text before the offset `before`, or else the latest.

    `at` gives the text from an offset. So does `from`, unless that is far behind the end.
    """
    run = get_object_or_404(Run.objects.restrict(request.user).only("state"), pk=pk)
    stream = get_object_or_404(of_run(run).prefetch_related(None), pk=log)
    before, start, at = (_offset(request, name, stream) for name in ("before", "from", "at"))
    if before is not None:
        shown = window_before(stream, before)
    elif at is not None:
        shown = window_from(stream, at)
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
        context["hits"] = [
            (it, log_choice.full_title(it.log), _split(it.text, text)) for it in found.hits
        ]
    return render(request, "run/log_hits.html", context)


def _split(line: str, text: str) -> list[str]:
    """What comes before the text, the text as the line spells it, and what follows."""
    return re.split(f"({re.escape(text)})", line, maxsplit=1, flags=re.IGNORECASE)


def _offset(request: HttpRequest, name: str, stream: Stream) -> int | None:
    text = request.GET.get(name, "")
    return min(int(text), stream.stored) if text.isdecimal() and len(text) < 19 else None


def _last_lines(stream: Stream, end: int) -> tuple[int, bytes]:
    """The window that ends at `end`, from its first whole line on, and where that starts."""
    data = filestore.read_before(stream, end, WINDOW)
    if len(data) == WINDOW < end:
        data = data[data.find(b"\n", 0, -1) + 1 or data.find(b"\r", 0, -1) + 1 :]
    return end - len(data), data


def _past_cap(stream: Stream) -> str:
    return cap_note(stream) + collapse(bytes(stream.tail)) if stream.tail else ""
