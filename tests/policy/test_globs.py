import pytest

from maf_ci.policy.globs import Glob, surprise


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("*.crt", ["a.crt", ".crt"], ["tls/a.crt", "a.CRT"]),
        ("**/vault/**", ["vault/.x", "a/vault/b/c", "vault/"], ["vault", "myvault/x"]),
        ("ops", ["ops"], ["ops/run.sh"]),
        ("./ops/*", ["ops/a"], ["ops/a/b"]),
        ("{api,web}/v{1..2}/*.[jt]s", ["api/v1/a.js", "web/v2/b.ts"], ["api/v3/a.js", "cli/v1/a.js"]),
        ("lib/!(gen)/*.@(c|h)", ["lib/core/a.c"], ["lib/gen/a.c", "lib/core/a.cc"]),
        ("!lib/**", ["bin/a"], ["lib/a"]),
        ("!!lib/**", ["lib/a"], ["bin/a"]),
        (r"pages/\[slug\].vue", ["pages/[slug].vue"], ["pages/s.vue"]),
        ("r\u00e9sum\u00e9/*", ["re\u0301sume\u0301/a"], ["resume/a"]),
    ],
)
def test_minimatch_semantics(pattern, hits, misses):
    assert [path for path in (*hits, *misses) if Glob(pattern).matches(path)] == hits


@pytest.mark.parametrize(
    "pattern", ["**/.env*", "**/*.{pem,KEY}", "a{,/**}", "x{a}y", "v{1..2}/*", "!lib/**", "*", "[ab]/**", "./ops/?"]
)
def test_the_sieve_drops_no_match(pattern):
    paths = [".env", "b/.ENV.x", "tls/a.key", "a.pem", "a", "a/b", "x{a}y", "v2/a", "lib/a", "ops/a"]
    matches = {path for path in paths if Glob(pattern).matches(path, fold=True)}
    assert matches
    assert matches <= set(Glob(pattern).candidates(paths))


def test_ignoring_case_only_ever_matches_more():
    assert Glob("vault/**").matches("VAULT/a", fold=True)
    assert Glob("!docs/**").matches("DOCS/a", fold=True)


def test_a_glob_that_explodes_is_refused():
    with pytest.raises(ValueError, match="cannot be used"):
        Glob("{a,b}" * 30)


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("*.pem", "**/*.pem"),
        ("\u201c**/*.pem\u201d", "curly"),
        ("/Makefile", "`Makefile`"),
        ("ops/", "ops/**"),
        ("src/**.py", "acts as"),
        (r"a\b", "`/`"),
    ],
)
def test_surprising_globs_get_advice(pattern, advice):
    assert advice in surprise(pattern)


@pytest.mark.parametrize("pattern", ["**", "**/*.pem", "{**/.git,**/.git/**}", "package.json", r"app/\[id\]/**"])
def test_plain_globs_get_none(pattern):
    assert surprise(pattern) is None
