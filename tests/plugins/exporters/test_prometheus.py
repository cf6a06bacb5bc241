from prometheus_client.parser import text_string_to_metric_families


def test_prometheus_reads_the_figures_of_status(finished, tmp_path):
    status, path = finished.json("status"), tmp_path / "coach.prom"
    for _ in range(2):
        finished("export", "prometheus", path)
    samples = [s for f in text_string_to_metric_families(path.read_text()) for s in f.samples]

    def total(name, **labels):
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    assert total("coach_lines", count="covered") == status["lines"]["covered"]
    assert total("coach_corpus_scenarios") == status["corpus_size"]
    assert total("coach_executions_per_second") == status["executions_per_second"] > 0
    gained = status["lines"]["covered"] - status["lines"]["baseline"]
    for kind in ("planner", "builder"):
        assert total("coach_plugin_new_lines_total", kind=kind) == gained
        assert total("coach_plugin_accepted_total", kind=kind) == status["verdicts"]["accepted"]
        assert 0 < total("coach_plugin_executions_total", kind=kind) < status["executions"]


def test_another_file_is_not_overwritten(finished, tmp_path):
    (tmp_path / "notes").write_text("mine")
    finished.refusal("export", "prometheus", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
