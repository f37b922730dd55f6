from tests.factories import jobs


def test_the_summary_is_drawn_longest_first(client, submit):
    attempt = jobs.started(submit("true", timeline=True).runs.get(), timeline=jobs.TIMELINE)
    page = client.get(attempt.run.get_absolute_url())
    phases, _, _, ranks = page.context["timeline_charts"]
    assert [(bar.label, bar.value) for bar in phases.bars] == [
        ("ALLREDUCE", "8.0 s"),
        ("NEGOTIATE_ALLREDUCE", "2.0 s"),
    ]
    assert ranks.bars[0].label == "rank 1"
    assert '<rect width="25.0%"' in page.text
