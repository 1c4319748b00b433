import base64
import json
import random
import re
from urllib.parse import quote

import pytest

from maf_ci.security.redaction import Redactor
from tests.security.samples import SHAPES, private_key, sample, token

OWN = "c0rrect/horse+b@ttery?>>"
FILLER = [
    "def f():",
    "naïve",
    "日本語",
    "\r\n",
    "\n",
    "\t",
    "\x00",
    "\ufeff",
    "\udc80",
    "\ud800",
    "[x]",
    "'",
    "\\",
    "sk-",
]
redactor = Redactor([OWN])


def filler(chance):
    return " ".join(chance.choices(FILLER, k=chance.randrange(12)))


def document(chance):
    """Clean text, and the secrets that stand between its parts."""
    samples = [sample(kind, chance.random()) for kind in chance.sample(sorted(SHAPES), 4)]
    key = private_key(seed=chance.random())
    samples += [(key, key.splitlines()[2]), (OWN, OWN), *((token(n), token(n)) for n in range(chance.randrange(3)))]
    chance.shuffle(samples)
    return "".join(f"{filler(chance)} {text} " for text, _ in samples), [secret for _, secret in samples]


def test_clean_text_is_untouched():
    chance = random.Random(1)
    for _ in range(500):
        text = filler(chance)
        assert redactor.text(text) == text


def test_no_secret_survives_and_every_other_byte_does():
    chance = random.Random(2)
    for _ in range(150):
        text, secrets = document(chance)
        redacted = redactor.text(text)
        assert not any(secret[:12] in redacted or secret[-12:] in redacted for secret in secrets)
        assert redacted.count("\n") == text.count("\n")
        assert redactor.text(redacted) == redacted
        assert redactor.restore(redacted, text) == text
        assert redactor.holds_secret(text.encode(errors="replace"))
        assert not redactor.holds_secret(redacted.encode(errors="replace"))


def test_base64_is_redacted_at_every_alignment():
    chance = random.Random(3)
    for _ in range(200):
        secret = chance.randbytes(chance.randrange(6, 60)).hex() + "?>~"
        before, after = chance.randbytes(chance.randrange(9)), chance.randbytes(chance.randrange(9))
        encode = chance.choice([base64.b64encode, base64.urlsafe_b64encode])
        redacted = Redactor([secret]).text(encode(before + secret.encode() + after).decode())
        left = redacted.replace("[REDACTED:job-secret]", "")
        assert len(left) <= (len(before) + len(after)) * 4 / 3 + 6


@pytest.mark.parametrize(
    "spell",
    [
        lambda secret: quote(secret, safe=""),
        lambda secret: json.dumps(secret)[1:-1],
        lambda secret: base64.encodebytes(f"{secret}\n".encode()).decode().strip(),
    ],
)
def test_other_spellings(spell):
    secret = 'a "long" one/é' * 8
    assert set(Redactor([secret]).text(spell(secret)).split()) == {"[REDACTED:job-secret]"}


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "INPUT_API-KEY", "MAF_SIGNING_KEY", "db_password", "PGPASSWORD"])
def test_takes_secrets_from_the_environment(monkeypatch, name):
    monkeypatch.setenv(name, "9f2-in-the-job")
    assert Redactor.for_environment().text("<9f2-in-the-job>") == "<[REDACTED:job-secret]>"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SSH_AUTH_SOCK", "/run/agent.1"),
        ("GIT_AUTHOR_NAME", "Some Body"),
        ("MAX_TOKENS", "100000000"),
        ("AUTH_PROVIDER", "keycloak"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "none"),
        ("PWD", "/srv/project"),
    ],
)
def test_ordinary_variables_stay(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert Redactor.for_environment().text(f"it is {value}") == f"it is {value}"


def test_a_secret_inside_another_goes_whole():
    assert Redactor([f"own-{token()}-tail"]).text(f"own-{token()}-tail.") == "[REDACTED:job-secret]."


def test_nested_values_and_keys():
    marker = "[REDACTED:github-token]"
    value = {"a": [1, None, {"b": (token(), True)}], token(): 2.5}
    assert redactor.value(value) == {"a": [1, None, {"b": (marker, True)}], marker: 2.5}


@pytest.mark.parametrize("prefix", ["+", "-", " ", "    ", "  12\t"])
def test_a_key_keeps_the_shape_of_a_diff_or_listing(prefix):
    shown = "".join(prefix + line for line in private_key().splitlines(keepends=True))
    assert all(re.fullmatch(rf"{re.escape(prefix)}\[[^]]+\]", line) for line in redactor.text(shown).splitlines())


@pytest.mark.parametrize("clip", [lambda key: key[:150], lambda key: key[97:]])
def test_a_clipped_key(clip):
    assert re.sub(r"\[REDACTED[^]]+\]|\n", "", redactor.text(clip(private_key()))) == ""


def test_restore_follows_secrets_that_were_reordered():
    original = f"a = {token(1)}\nb = {token(2)}\n"
    first, second = redactor.text(original).splitlines()
    assert redactor.restore(f"{second}\n{first}", original) == f"b = {token(2)}\na = {token(1)}"


@pytest.mark.parametrize(("original", "why"), [("clean", "no secret"), (f"{token(1)} {token(2)}", "several secrets")])
def test_restore_never_guesses(original, why):
    with pytest.raises(ValueError, match=why):
        redactor.restore("[REDACTED:github-token]", original)


def test_a_marker_that_the_file_really_holds_stays():
    assert redactor.restore("x [REDACTED:jwt]", "assert '[REDACTED:jwt]'") == "x [REDACTED:jwt]"


def test_passwords_get_no_digest():
    urls = " ".join(sample("url-password", seed)[0] for seed in (1, 2))
    assert redactor.text(urls).count("[REDACTED:url-password]") == 2


def test_a_manuals_sample_is_redacted_but_withholds_nothing():
    shown = "AKIA" + "IOSFODNN7EXAMPLE"
    assert redactor.text(shown) == "[REDACTED:aws-access-key]"
    assert not redactor.holds_secret(shown.encode())
