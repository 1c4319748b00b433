from tests.backends.server import ModelServer
from tests.goldens.corpora import goldens, project, question

PRICE = {".maf/config.yaml": "prices: {any: {inputUsdPerMtok: 10, outputUsdPerMtok: 100}}"}


def test_the_estimate_is_a_guess_at_first_and_then_rests_on_the_last_result(tmp_path):
    project(tmp_path, [question("alpha")], PRICE)
    with ModelServer(lambda _: {"text": "alpha", "usage": (10_000, 0, 1000)}) as server:
        live = ("--adapter", "openai", "--model", "any", "--base-url", server.url_for("openai"))
        first, second = (goldens("run", tmp_path, *live, "--max-cost", "5").text.splitlines()[0] for _ in range(2))
    assert "1 golden, 1 to 2 attempts" in first and "$0.80 to $1.60, at 53,000 tokens an attempt (a guess" in first
    assert "$0.20 to $0.40, at 11,000 tokens an attempt (as in the last result)" in second
    assert second.endswith("Each run stops at $2, and all together at $5.")


def test_without_a_price_it_is_in_tokens_and_comes_before_the_first_call(tmp_path):
    project(tmp_path, [question("alpha")])
    with ModelServer(lambda _: {"status": 401, "error": "No entry."}) as server:
        ran = goldens("run", tmp_path, "--adapter", "openai", "--model", "any", "--base-url", server.url_for("openai"))
    assert "53,000 to 106,000 tokens" in ran.text.splitlines()[0]
