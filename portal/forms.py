"""Edit forms that keep what others have saved since the form was opened."""

import hashlib
import json
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.text import Truncator


class MergingForm(forms.BaseForm):
    """Bind it with the stored values as `initial` or `instance`, and put `opened` in its page.

    A field that the person left alone takes the stored value, and is not in `changed_data`.
    One that both they and somebody else have changed gets an error, and saving again replaces it.
    """

    _initial_digests: dict[str, str] | None = (
        None  # by field, the digest of the value that was shown
    )

    def opened(self) -> str:
        """A hidden input with a digest of each value shown, for detecting edits on saving."""
        digests = self._initial_digests or {it.name: _digest(_stored_value(it)) for it in self}
        name = self.add_prefix("opened")
        return format_html('<input type="hidden" name="{}" value="{}">', name, urlencode(digests))

    def full_clean(self) -> None:
        self._initial_digests = QueryDict(self.data.get(self.add_prefix("opened"), "")).dict()
        untouched, conflicts = [], {}
        for bound in self:
            opened = self._initial_digests.get(bound.name)
            if opened is None or bound.field.disabled:
                continue
            typed, stored = _normalize(bound.field.widget, bound.data), _stored_value(bound)
            if _digest(typed) == opened:
                untouched.append(bound.field)
            elif _digest(stored) != opened and typed != stored:
                conflicts[bound.name] = _conflict_message(bound)
                self._initial_digests[bound.name] = _digest(stored)
        for field in untouched:
            field.disabled = True  # Django then cleans the initial value, and not the posted one
        super().full_clean()
        self.has_changed()  # caches `changed_data`
        for field in untouched:
            field.disabled = False
        for name, message in conflicts.items():
            self.add_error(name, message)


def _stored_value(bound: forms.BoundField) -> Any:
    return _normalize(bound.field.widget, bound.field.prepare_value(bound.initial))


def _normalize(widget: forms.Widget, value: Any) -> Any:
    """A form of the value that is equal before and after a browser posts it back unedited."""
    widget = getattr(widget, "widget", widget)  # the admin wraps those of relations
    if isinstance(widget, forms.MultiWidget):
        parts = value if isinstance(value, list) else widget.decompress(value)
        return list(map(_normalize, widget.widgets, parts or []))
    if isinstance(widget, forms.CheckboxInput):
        return bool(value)
    shown: Any = widget.format_value(value)
    if isinstance(shown, list):
        return sorted(filter(None, shown))
    return "\n".join((shown or "").strip().splitlines())


def _digest(text: Any) -> str:
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:16]


def _conflict_message(bound: forms.BoundField) -> str:
    stored = _stored_value(bound)
    if isinstance(stored, list):
        labels = {str(key): str(label) for key, label in getattr(bound.field, "choices", [])}
        stored = ", ".join(labels.get(it) or it for it in stored)
    now = f"“{Truncator(stored).chars(300)}”" if stored else "empty"
    return (
        f"Nothing was saved, as this was changed after you opened the form. It is now {now}. "
        "Save again to replace that with yours."
    )
