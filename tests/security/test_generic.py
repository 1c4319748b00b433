"""Secrets that only their name and their randomness give away. The values are drawn at run time."""

import base64
import json
import random
import re
import string
import time
import uuid

import pytest

from maf_ci.security.randomness import looks_random
from maf_ci.security.redaction import Redactor
from maf_ci.security.source import FileVersion
from maf_ci.security.text_scanners import scan_secrets
from maf_ci.tools.errors import BadInput
from maf_ci.tools.textfile import TextFile
from tests.security.samples import sample

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def drawn(alphabet=ALNUM, length=24, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def hits(path, text):
    """In `text`, «» stands for a random value."""
    source = FileVersion(path, text.replace("«»", drawn()).encode())
    return [(hit.rule, hit.severity) for hit in scan_secrets(source, Redactor())]


SECRETS = [
    (".env", "A=1\r\nDB_PASSWORD=«»\r\n"),
    (".env.example", "export STRIPE_KEY='«»' # live"),
    (".env", f"HEROKU_API_KEY={uuid.UUID(int=random.Random(1).getrandbits(128))}"),
    (".env", "APP_KEY=base64:«»"),
    (".env", "API_TOKEN_PROD = «»"),
    ("a.yml", "db:\n  pass: «»\n"),
    ("a.yml", "password: >-\n  «»\n"),
    ("a.yml", "- name: DB_PASSWORD\n  value: «»\n"),
    ("a.yml", '- "POSTGRES_PASSWORD=«»"'),
    ("a.yml", "password: ${DB_PASSWORD:-«»}"),
    ("a.yml", f"data:\n  password: {encoded(drawn())}"),
    ("a.json", '{"clientSecret":"«»"}'),
    ("a.json", '{"name": "API_KEY", "value": "«»"}'),
    ("a.json", '{"Db": "Server=a;User Id=sa;Password=«»;Encrypt=true"}'),
    ("a.json", f'{{"auth": "{encoded("ci:" + drawn())}"}}'),
    ("a.ipynb", r'"api_key = \"«»\"\n",'),
    ("a.toml", 'api-keys = ["«»"]'),
    ("a.ini", "[db]\npasswd = «»"),
    ("a.properties", "spring.datasource.password=«»"),
    ("a.xml", "<password>«»</password>"),
    ("a.xml", '<string name="maps_api_key" translatable="false">«»</string>'),
    ("web.config", '<add key="SmtpPassword" value="«»" />'),
    ("a.plist", "<key>API_KEY</key>\n<string>«»</string>"),
    ("a.tf", 'variable "db_password" {\n  type = string\n  default = "«»"\n}'),
    ("Dockerfile", "ENV API_TOKEN «»"),
    ("Makefile", "TOKEN ?= «»"),
    (".npmrc", "//registry.internal/:_authToken=«»"),
    (".netrc", "machine a login b password «»"),
    ("redis.conf", "requirepass «»"),
    ("a.sql", "CREATE USER a IDENTIFIED BY '«»';"),
    ("a.sh", 'curl -H "Authorization: Bearer «»" "$URL"'),
    ("a.sh", "deploy --api-key «» --now"),
    ("a.sh", "curl -s -u admin:«» $URL"),
    ("a.sh", "PGPASSWORD=«» psql"),
    ("a.py", 'SECRET_KEY = (\n    b"«»"\n)'),
    ("a.py", 'password: SecretStr = SecretStr("«»")'),
    ("a.py", 'connect(user="a", password="«»")'),
    ("a.py", 'app.config["SECRET_KEY"] = "«»"'),
    ("a.py", 'a = os.getenv("JWT_SECRET", "«»")'),
    ("a.py", 'get("https://a.io/v1?q=1&appkey=«»&b=2")'),
    ("a.py", 'get(url, auth=("ci", "«»"))'),
    ("a.py", 'headers = {"Authorization": "Token «»"}'),
    ("a.ts", "const a = process.env.SESSION_SECRET ?? `«»`;"),
    ("a.go", 'var signingKey = []byte("«»")'),
    ("a.go", 'token := "«»"'),
    ("a.java", 'source.setPassword("«»");'),
    ("a.php", "define('DB_PASSWORD', '«»');"),
    ("a.php", "'secret' => '«»',"),
    ("a.rb", 'set :session_secret, "«»"'),
    ("a.rs", 'const API_KEY: &str = "«»";'),
    ("a.cs", 'public string ApiKey { get; set; } = "«»";'),
    ("a.go", 'Open("mysql", "app:«»@tcp(db:3306)/app")'),
    ("a.sh", "sshpass -p '«»' ssh a"),
    ("a.sh", "mysql -u root -p«» shop"),
    ("a.js", "password: { default: '«»' }"),
    ("nginx.conf", "proxy_set_header X-Api-Key «»;"),
    ("a.h", '#define WIFI_PASSWORD "«»"'),
]
HARMLESS = [
    *(
        (".env", f"DB_PASSWORD={value}")
        for value in (
            "",
            "changeme",
            "your-password-here",
            "MySuperSecretPassword123",
            "Sup3rS3cr3tP@ssw0rd",
            "abcdef1234567890",
            "a1b2c3d4e5f6a7b8",
            "0123456789abcdef" * 2,
            "${PG_PW_X9}",
            "{{vault_x9_pw}}",
            "<«»>",
            "EXAMPLE«»",
            "/run/secrets/«»",
            "$2b$12$«»",
            "$argon2id$v=19$m=65536,t=3,p=4$«»",
            "pbkdf2_sha256$600000$«»",
            "ENC[AES256_GCM,data:«»]",
            "{cipher}«»",
            encoded("password1234"),
        )
    ),
    *(
        (".env", f"{name}=«»")
        for name in (
            "CLIENT_ID",
            "API_KEY_ID",
            "PASSWORD_HASH",
            "HASHED_PASSWORD",
            "TOKEN_SHA256",
            "PUBLIC_KEY",
            "NEXT_PUBLIC_API_KEY",
            "RECAPTCHA_SITE_KEY",
            "CACHE_KEY",
            "GPG_KEY",
            "nextPageToken",
            "AUTHOR",
            "MONKEY",
            "BYPASS",
            "key",
        )
    ),
    (".env", "DATABASE_URL=postgres://a:replace-me-with-a-long-string@db/a"),
    (".env", "PASSWORD=\nBUILD=«»"),
    ("yarn.lock", 'js-tokens: "npm:^4.0.0"\n  integrity sha512-«»'),
    ("a.json", '{"result_key": "SqlInjectionMatchSets", "password": "Contraseña"}'),
    ("a.yml", "key_algorithm: ecdsa-sha2-nistp256\nsecret: aes-256-gcm\ntoken: ${{ secrets.GH_PAT_2 }}"),
    ("a.py", "password = x9_kq7Zw2pLm\nsign(key, '«»')\nget_secret('«»')"),
    ("a.py", "names = ['a', 'token', '«»']\nTOKEN = r'[A-Za-z0-9_]{8,64}xq'"),
    ("a.js", "docsearch({ indexName: 'a', apiKey: '«»' })"),
    ("a.html", '<img src="https://codecov.io/gh/a/b/graph/badge.svg?token=«»">'),
    ("notes.txt", "Fixed the token «»"),
    ("a.bin", "\0\0password=«»"),
]


def test_a_random_value_under_a_secrets_name_blocks():
    assert [case for case in SECRETS if hits(*case) != [("generic-secret", "high")]] == []


@pytest.mark.parametrize("margin", ["", "+", "-", "  12\t"])
def test_what_blocks_is_redacted_also_in_a_diff_or_a_listing(margin):
    redactor = Redactor()
    for _, text in SECRETS:
        text = "".join(margin + line for line in text.replace("«»", drawn()).splitlines(keepends=True))
        shown = redactor.text(text)
        assert "[REDACTED:generic-secret]" in shown
        assert drawn() not in shown
        assert (redactor.text(shown), redactor.restore(shown, text)) == (shown, text)


@pytest.mark.parametrize(
    "code",
    [
        "token = self._fp.read(1)[0]",
        "user, passwd = self.get_user_passwd(proxyhost, realm)",
        "def load(private_key: ed25519.Ed25519PrivateKey) -> None:",
        "PK11SymKey *PK11_Derive(PK11SymKey *base);",
        "extern struct passwd *getpwuid (uid_t uid);",
        "(p).pws.pw_passwd = (p).pws.pw_name",
    ],
)
def test_an_expression_is_not_redacted(code):
    assert Redactor().text(code) == code


@pytest.mark.parametrize(("length", "markers"), [(12, 1), (24, 2)])
def test_only_a_secret_too_long_to_guess_gets_a_digest(length, markers):
    shown = Redactor().text("".join(f"password={drawn(length=length, seed=seed)}\n" for seed in (1, 2)))
    assert shown.count("[REDACTED:") == 2
    assert len(set(shown.splitlines())) == markers


def test_an_edit_never_gives_one_secret_the_place_of_another():
    first, second = (drawn(length=12, seed=seed) for seed in (1, 2))
    file = TextFile(f"- name: DB_PASSWORD\n  value: {first}\n  password: {second}\n".encode(), Redactor())
    assert file.rewritten(file.view.replace("  password:", "  secret:")).decode().endswith(f"secret: {second}\n")
    with pytest.raises(BadInput, match="several secrets"):
        file.rewritten(file.view.replace("\n  ", "\n    "))


def test_placeholders_hashes_and_ids_pass():
    assert [case for case in HARMLESS if hits(*case)] == []


@pytest.mark.parametrize("path", ["tests/a.py", "a.test.ts", "README.md", "docs/a.html", ".env.test", "src/ATest.java"])
def test_in_tests_and_docs_it_is_reported_and_does_not_block(path):
    assert hits(path, 'password = "«»"') == [("generic-secret", "medium")]


def test_a_known_format_is_reported_once():
    assert hits(".env", f"TOKEN={sample('github-token')[1]}") == [("github-token", "critical")]


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [(ALNUM, 12), (ALNUM, 32), (HEX, 20), (HEX, 64), (ALNUM + "!@#%^&*-_", 16), (string.ascii_lowercase, 24)],
)
def test_nearly_all_drawn_values_look_random(alphabet, length):
    assert sum(looks_random(drawn(alphabet, length, seed)) for seed in range(300)) >= 280


def jwt(claims):
    parts = (b'{"alg":"HS256"}', json.dumps(claims).encode(), random.Random(0).randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def test_a_token_passes_once_it_has_expired():
    assert hits(".env", f"TOKEN={jwt({'sub': 'a', 'exp': time.time() - 60})}") == []
    for claims in ({"exp": time.time() + 3600}, {"sub": "someone"}, {"exp": "never"}, {"exp": 0, "a": 1}):
        assert hits(".env", f"TOKEN={jwt(claims)}") == [("jwt", "high")]
    assert "eyJ" not in Redactor().text(jwt({"sub": "a", "exp": 1}))


def test_a_signed_link_passes_once_it_has_expired():
    key = sample("aws-access-key")[1]
    link = f"https://a.io/b?X-Amz-Credential={key}%2Fa&X-Amz-Date=20200101T000000Z&X-Amz-Expires=300&X-Amz-Signature=1"
    assert hits("README.md", link) == []
    for live in (re.sub("2020", "2999", link), re.sub("20200101", "20209999", link), f"{key} {link}"):
        assert hits("README.md", live) == [("aws-access-key", "critical")]
