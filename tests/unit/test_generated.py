from scripts.generated import outputs


def test_generated_files_are_current():
    stale = [path.name for path, text in outputs().items() if path.read_text("utf-8") != text]
    assert stale == [], "run scripts/generate"
