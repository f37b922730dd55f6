"""What a browser would do with the submission page."""

import re
import tarfile
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile

URL = "/experiments/new/"
TYPED = {"name": "mnist", "cluster": "local", "command": "python train.py"}


def file(name, text):
    return SimpleUploadedFile(name, text if isinstance(text, bytes) else text.encode())


def as_shown(response):
    """What a browser would post from this page's HTML."""
    reader = _Form()
    reader.feed(response.text[response.text.index('id="submission"') :].partition("</form>")[0])
    return reader.values


def code_of(experiment):
    with tarfile.open(experiment.upload.archive.path) as tar:
        return {it.name: tar.extractfile(it).read().decode() for it in tar if it.isfile()}


def mistakes(response):
    return {(it.input, it.index): it.message for it in response.context["form"].input_errors}


class _Form(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.inside, self.is_inert = {}, None, False

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, kind = attrs.get("name"), attrs.get("type")
        self.is_inert |= tag == "template"
        if self.is_inert or kind == "file" or name == "csrfmiddlewaretoken":
            return
        if tag == "input" and (kind not in ("checkbox", "radio") or "checked" in attrs):
            self.values.setdefault(name, []).append(attrs.get("value") or "")
        elif tag in ("select", "textarea"):
            self.inside = tag, self.values.setdefault(name, [])
            self.inside[1].append(None)
        elif tag == "option" and (self.inside[1][-1] is None or "selected" in attrs):
            self.inside[1][-1] = attrs["value"]

    def handle_data(self, data):
        if self.inside and self.inside[0] == "textarea":
            self.inside[1][-1] = re.sub("\r?\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        self.is_inert &= tag != "template"
        if tag in ("select", "textarea"):
            self.inside[1][-1] = self.inside[1][-1] or ""
            self.inside = None
