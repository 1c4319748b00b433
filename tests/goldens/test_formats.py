"""Every later release must open these, and give an unchanged case the same sha."""

from pathlib import Path

from maf_ci.attest.keys import read_public_keys
from maf_ci.goldens.corpus import load_corpus
from maf_ci.goldens.results import read_results
from maf_ci.goldens.trend import trusted_trend
from tests.goldens.corpora import project, question

SAMPLES = Path(__file__).with_name("samples")


def test_version_1_opens(tmp_path):
    keys = read_public_keys([SAMPLES / "v1.pub"])
    results = read_results(SAMPLES / "v1.result.json", keys)
    assert (results.solved, results.corpus_sha) == (["a"], load_corpus(project(tmp_path, [question("a")])).sha)
    trend = (SAMPLES / "v1.trend.json").read_bytes()
    assert trusted_trend(trend, keys, "octo/widgets").expected == ("a",)
    assert trusted_trend(trend, keys, "another/repository") is None
