import pytest

from portal.web.shortening import shorten_all

LONG = "imagenet_resnet50_adamw_cosine_warmup_mixup"


@pytest.mark.parametrize(
    "template", ["{}" + LONG, LONG + "_{}", f"{LONG}_{{}}_{LONG}", "x" * 60 + "{}" + "y" * 60]
)
def test_what_tells_texts_apart_stays(template):
    texts = {template.format(part): part for part in ("lr0.1", "lr0.01", "lr0.001")}
    short = shorten_all([*texts, "brief"], 40)
    assert short["brief"] == "brief"
    for text, part in texts.items():
        assert part[3:] in short[text]
        assert len(short[text]) <= 42
    assert len(set(short.values())) == 4
